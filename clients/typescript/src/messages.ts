import type OpenAI from "openai";
import { CachedResponse } from "./gen/turnkeep/v1/cache.js";
import { GenerationSource, Message } from "./gen/turnkeep/v1/message.js";

export function textMessage(role: string, text: string): Message {
  // Encoding would swap it for U+FFFD, and two different prompts would share a cache entry.
  if (/\p{Surrogate}/u.test(text)) throw new TypeError("The text holds half of a surrogate pair.");
  return Message.fromPartial({ role, parts: [{ text }] });
}

export function textOf(message: Message): string {
  const texts = message.parts.filter((part) => !part.reasoning).map((part) => part.text ?? part.refusal);
  if (texts.includes(undefined)) {
    throw new TypeError(`Message ${message.sequence} holds tool calls or media, and this client sends only text.`);
  }
  return texts.join("");
}

export function toOpenAI(message: Message): OpenAI.ChatCompletionMessageParam {
  return { role: message.role, content: textOf(message) } as OpenAI.ChatCompletionMessageParam;
}

export function fromOpenAI(completion: OpenAI.ChatCompletion): CachedResponse {
  const { choices, id, model, created, usage, error } = completion as typeof completion & { error?: Error };
  // Some providers report a failure under status 200.
  if (error || !choices?.length || String(choices[0].finish_reason) === "error") {
    throw new Error(`The provider failed: ${error?.message ?? "it gave no whole answer."}`);
  }
  const { message, finish_reason } = choices[0];
  // Some give the content as blocks, with their reasoning among them.
  const content = (message.content ?? "") as string | { text?: string }[];
  const text = typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");
  const part = message.refusal ? { refusal: message.refusal } : { text };
  return CachedResponse.fromPartial({
    messages: [{ role: "assistant", parts: [part] }],
    id,
    model,
    finishReason: finish_reason,
    createTime: { seconds: created },
    usage: usage && { inputTokens: usage.prompt_tokens, outputTokens: usage.completion_tokens },
  });
}

export function asCompletion({ messages, id, model, createTime, usage }: CachedResponse): OpenAI.ChatCompletion {
  const message = { role: "assistant", content: messages.map(textOf).join(""), refusal: null } as const;
  return {
    id,
    object: "chat.completion",
    created: createTime?.seconds ?? 0,
    model,
    choices: [{ index: 0, message, finish_reason: "stop", logprobs: null }],
    usage: usage && {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

/** The answer's messages, with where they came from. */
export function withGeneration(
  { messages, id, model, finishReason, usage }: CachedResponse,
  provider: string,
  from: "cache" | "provider",
  entryId?: string,
): Message[] {
  const source = GenerationSource[from === "cache" ? "GENERATION_SOURCE_CACHE" : "GENERATION_SOURCE_PROVIDER"];
  return messages.map((message, index) => {
    const spent = index === messages.length - 1 ? usage : undefined;
    const generation = { provider, model, id, finishReason, usage: spent, source, entryId };
    return Message.fromPartial({ ...message, generation });
  });
}
