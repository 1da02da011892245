import type OpenAI from "openai";
import { CachedResponse } from "./gen/turnkeep/v1/cache.js";
import { Message } from "./gen/turnkeep/v1/message.js";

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

export function fromOpenAI({ choices, id, model, created, usage }: OpenAI.ChatCompletion): CachedResponse {
  const { message, finish_reason } = choices[0];
  const part = message.refusal ? { refusal: message.refusal } : { text: message.content ?? "" };
  return CachedResponse.fromPartial({
    messages: [{ role: "assistant", parts: [part] }],
    id,
    model,
    finishReason: finish_reason,
    createTime: { seconds: created },
    usage: usage && { inputTokens: usage.prompt_tokens, outputTokens: usage.completion_tokens },
  });
}
