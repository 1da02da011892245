import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { status, type ServiceError } from "@grpc/grpc-js";
import type OpenAI from "openai";
import { Connection, type Access } from "./connection.js";
import * as cache from "./gen/turnkeep/v1/cache.js";
import * as history from "./gen/turnkeep/v1/history.js";
import { asCompletion, fromOpenAI, textMessage, textOf, toOpenAI, withGeneration } from "./messages.js";

const LEASE_SECONDS = 30;
const APPEND_RETRIES = 5;
const PASSING = [status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.RESOURCE_EXHAUSTED, status.CANCELLED];

export interface Options extends Access {
  history?: string;
  /** `false` turns the cache off. */
  cache?: string | false;
  /** The most that a stopped or hung cache costs a turn. */
  cacheTimeoutMs?: number;
}

const NOT_FOR_TEXT = ["messages", "stream", "tools", "functions", "audio"] as const;
type NotForText = (typeof NOT_FOR_TEXT)[number] | "n" | "modalities";

/** Any field not named here goes to the provider. */
export interface Turn extends Omit<OpenAI.ChatCompletionCreateParamsNonStreaming, NotForText> {
  userId: string;
  /** Without it, nothing is read from history or kept there. */
  sessionId?: string;
  /** `false` skips the cache. */
  cache?: boolean;
  prompt: string;
  /** Sent first, and not stored. */
  system?: string;
  /** Share answers with everyone in the tenant, not only with this user. */
  sharedScope?: boolean;
  window?: Pick<history.GetWindowRequest, "maxMessages" | "maxTokens">;
}

export interface Reply {
  text: string;
  source: "cache" | "provider";
  /** The SDK's own reply, or on a hit one made from the cached answer. */
  completion: OpenAI.ChatCompletion;
  /** The cache entry that answered, or that now holds this answer. */
  entryId?: string;
}

/** Programs pass a reply on to their users as JSON, so that form holds only the text and its source. */
function newReply(reply: Reply): Reply {
  return Object.defineProperty(reply, "toJSON", { value: () => ({ text: reply.text, source: reply.source }) });
}

/** The answer came, but the turn may not be in the session. `retry` cannot add it twice. */
export class AppendError extends Error {
  constructor(readonly reply: Reply, readonly retry: () => Promise<Reply>, cause: unknown) {
    super("The turn could not be appended to its session.", { cause });
  }
}

export class Turnkeep {
  readonly #history: Connection<history.HistoryServiceClient>;
  readonly #cache?: Connection<cache.SemanticCacheServiceClient>;

  constructor(private readonly openai: OpenAI, options: Options = {}) {
    const { history: historyAt = "127.0.0.1:50051", cache: cacheAt = "127.0.0.1:50052" } = options;
    this.#history = new Connection(history.HistoryServiceClient, historyAt, options, 10_000);
    if (cacheAt === false) return;
    this.#cache = new Connection(cache.SemanticCacheServiceClient, cacheAt, options, options.cacheTimeoutMs ?? 1000);
  }

  async chat(turn: Turn): Promise<Reply> {
    const { userId, sessionId, prompt, system, sharedScope, window, model, cache: useCache, ...options } = turn;
    refuseAllButText(options);

    // 1. The window. A failure here is thrown before the provider is paid.
    const read = history.GetWindowRequest.fromPartial({ ...window, userId, sessionId });
    const stored = sessionId === undefined ? undefined : await this.#history.call(this.#history.stub.getWindow, read);
    const earlier = (stored?.messages ?? []).filter((each) => each.role !== "assistant" || textOf(each).trim());
    const question = textMessage("user", prompt);
    const messages = [...(system ? [textMessage("system", system)] : []), ...earlier, question];
    const body = { ...options, model, messages: messages.map(toOpenAI) };

    // 2. The lookup.
    const provider = this.openai.baseURL.replace(/\/+$/, "");
    const audience = sharedScope ? { sharedScope } : { scope: userId };
    const key = { ...audience, provider, model, optionsJson: JSON.stringify(options), messages, userId };
    const request = cache.CacheRequest.fromPartial(key);
    const service = useCache === false ? undefined : this.#cache;
    const { hit, miss } = (service && (await lookUp(service, request).catch(warn))) ?? {};

    let [response, entryId] = [hit?.response, hit?.entryId];
    let completion = response && asCompletion(response);
    if (!response || !completion) {
      // 3. The provider. If it fails, those who wait on our claim go ahead.
      try {
        completion = await this.openai.chat.completions.create(body);
        response = fromOpenAI(completion);
      } catch (error) {
        if (miss?.claimed) await service?.call(service.stub.release, { ticket: miss.ticket }).catch(warn);
        throw error;
      }
      // 4. The store. The service decides whether the answer may be kept.
      const store = cache.StoreRequest.fromPartial({ request, response, ticket: miss?.ticket });
      if (miss) entryId = (await service?.call(service.stub.store, store).catch(warn))?.entryId || undefined;
    }

    // 5. The turn, on a hit too.
    const text = response.messages.map(textOf).join("");
    const reply = newReply({ text, source: hit ? "cache" : "provider", completion, entryId });
    if (sessionId === undefined) return reply;
    const answer = withGeneration(response, provider, reply.source, entryId);
    const append = { userId, sessionId, messages: [question, ...answer], requestId: randomUUID() };
    return this.#append(history.AppendMessagesRequest.fromPartial(append), reply);
  }

  close(): void {
    this.#history.stub.close();
    this.#cache?.stub.close();
  }

  async #append(request: history.AppendMessagesRequest, reply: Reply): Promise<Reply> {
    for (let retries = 0; ; retries++) {
      try {
        await this.#history.call(this.#history.stub.appendMessages, request);
        return reply;
      } catch (error) {
        if (retries === APPEND_RETRIES || !PASSING.includes((error as ServiceError).code)) {
          throw new AppendError(reply, () => this.#append(request, reply), error);
        }
        await sleep(100 * 2 ** retries * (0.5 + Math.random()));
      }
    }
  }
}

/** Types do not stop JavaScript, or options that were read from a file. */
function refuseAllButText(options: Record<string, unknown>): void {
  const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  const name = NOT_FOR_TEXT.find((each) => isSet(options[each]));
  if (name) {
    throw new TypeError(
      `This client sends one prompt and reads one text answer, so it takes no \`${name}\`. ` +
        "Point the OpenAI client's baseURL at turnkeep-proxy, which serves the whole API.",
    );
  }
}

async function lookUp(
  service: Connection<cache.SemanticCacheServiceClient>,
  request: cache.CacheRequest,
): Promise<cache.LookupResponse> {
  const patientUntil = Date.now() + LEASE_SECONDS * 1000;
  for (;;) {
    // Without a claim, the result is never `pending`.
    const claim = Date.now() < patientUntil;
    const lookup = cache.LookupRequest.fromPartial({ request, claim, lease: { seconds: LEASE_SECONDS } });
    const found = await service.call(service.stub.lookup, lookup);
    if (!found.pending) return found;
    const { seconds = 0, nanos = 0 } = found.pending.retryAfter ?? {};
    await sleep(seconds * 1000 + nanos / 1e6);
  }
}

/** The cache fails open. */
function warn(error: Error): undefined {
  process.emitWarning(`The cache failed: ${error.message}`, "TurnkeepWarning");
}
