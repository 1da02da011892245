import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { status, type ServiceError } from "@grpc/grpc-js";
import type OpenAI from "openai";
import { Connection, type Access } from "./connection.js";
import * as cache from "./gen/turnkeep/v1/cache.js";
import * as history from "./gen/turnkeep/v1/history.js";
import { fromOpenAI, textMessage, textOf, toOpenAI } from "./messages.js";

const LEASE_SECONDS = 30;
const APPEND_RETRIES = 5;
const PASSING = [status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.RESOURCE_EXHAUSTED, status.CANCELLED];

export interface Options extends Access {
  history?: string;
  cache?: string;
  /** The most that a stopped or hung cache costs a turn. */
  cacheTimeoutMs?: number;
}

type NotForText = "messages" | "stream" | "n" | "tools" | "functions" | "audio" | "modalities";

/** Any field not named here goes to the provider. */
export interface Turn extends Omit<OpenAI.ChatCompletionCreateParamsNonStreaming, NotForText> {
  userId: string;
  sessionId: string;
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
}

/** The answer came, but the turn may not be in the session. `retry` cannot add it twice. */
export class AppendError extends Error {
  constructor(readonly reply: Reply, readonly retry: () => Promise<Reply>, cause: unknown) {
    super("The turn could not be appended to its session.", { cause });
  }
}

export class Turnkeep {
  readonly #history: Connection<history.HistoryServiceClient>;
  readonly #cache: Connection<cache.SemanticCacheServiceClient>;

  constructor(private readonly openai: OpenAI, options: Options = {}) {
    const { history: historyAt = "127.0.0.1:50051", cache: cacheAt = "127.0.0.1:50052" } = options;
    this.#history = new Connection(history.HistoryServiceClient, historyAt, options, 10_000);
    this.#cache = new Connection(cache.SemanticCacheServiceClient, cacheAt, options, options.cacheTimeoutMs ?? 1000);
  }

  async chat({ userId, sessionId, prompt, system, sharedScope, window, model, ...options }: Turn): Promise<Reply> {
    // 1. The window. A failure here is thrown before the provider is paid.
    const read = history.GetWindowRequest.fromPartial({ ...window, userId, sessionId });
    const earlier = (await this.#history.call(this.#history.stub.getWindow, read)).messages;
    const question = textMessage("user", prompt);
    const messages = [...(system ? [textMessage("system", system)] : []), ...earlier, question];
    const body = { ...options, model, messages: messages.map(toOpenAI) };

    // 2. The lookup.
    const provider = this.openai.baseURL.replace(/\/+$/, "");
    const audience = sharedScope ? { sharedScope } : { scope: userId };
    const key = { ...audience, provider, model, optionsJson: JSON.stringify(options), messages, userId };
    const request = cache.CacheRequest.fromPartial(key);
    const { hit, miss } = (await this.#lookUp(request).catch(warn)) ?? {};

    let response = hit?.response;
    if (!response) {
      // 3. The provider. If it fails, those who wait on our claim go ahead.
      response = await this.openai.chat.completions.create(body).then(fromOpenAI).catch(async (error) => {
        if (miss?.claimed) await this.#cache.call(this.#cache.stub.release, { ticket: miss.ticket }).catch(warn);
        throw error;
      });
      // 4. The store. The service decides whether the answer may be kept.
      const store = cache.StoreRequest.fromPartial({ request, response, ticket: miss?.ticket });
      if (miss) await this.#cache.call(this.#cache.stub.store, store).catch(warn);
    }

    // 5. The turn, on a hit too.
    const turn = { userId, sessionId, messages: [question, ...response.messages], requestId: randomUUID() };
    const reply: Reply = { text: response.messages.map(textOf).join(""), source: hit ? "cache" : "provider" };
    return this.#append(history.AppendMessagesRequest.fromPartial(turn), reply);
  }

  close(): void {
    this.#history.stub.close();
    this.#cache.stub.close();
  }

  async #lookUp(request: cache.CacheRequest): Promise<cache.LookupResponse> {
    const patientUntil = Date.now() + LEASE_SECONDS * 1000;
    for (;;) {
      // Without a claim, the result is never `pending`.
      const claim = Date.now() < patientUntil;
      const lookup = cache.LookupRequest.fromPartial({ request, claim, lease: { seconds: LEASE_SECONDS } });
      const found = await this.#cache.call(this.#cache.stub.lookup, lookup);
      if (!found.pending) return found;
      const { seconds = 0, nanos = 0 } = found.pending.retryAfter ?? {};
      await sleep(seconds * 1000 + nanos / 1e6);
    }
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

/** The cache fails open. */
function warn(error: Error): undefined {
  process.emitWarning(`The cache failed: ${error.message}`, "TurnkeepWarning");
}
