import { credentials, Metadata, status } from "@grpc/grpc-js";
import type { CallOptions, ChannelCredentials, Client, ClientOptions, ServiceError } from "@grpc/grpc-js";

export interface Access {
  tenant?: string;
  token?: string;
  /** From `credentials.createSsl`, for TLS and mutual TLS. */
  credentials?: ChannelCredentials;
}

type Unary<Request, Response> = (
  request: Request,
  metadata: Metadata,
  options: Partial<CallOptions>,
  done: (error: ServiceError | null, response: Response) => void,
) => unknown;

const CHANNEL: ClientOptions = {
  // With gRPC's own backoff a channel keeps failing for many seconds after its server is back.
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.max_receive_message_length": -1,
  // A proxy that is set for the model provider must not capture calls to a sidecar.
  "grpc.enable_http_proxy": 0,
  "grpc.use_local_subchannel_pool": 1,
  // Pings go out only during calls, and a server that leaves one unanswered is dropped.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 5000,
};
const BALANCING = { "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }) };
const ONE_SERVER = /^(unix(-abstract)?:.*|(localhost|[\d.]+|\[.*\]):\d+)$/;
const RENEWAL_PAUSE_MS = 5000;

/** A generated stub, with promises, metadata and a deadline. */
export class Connection<Stub extends Client> {
  stub: Stub;
  readonly #open: () => Stub;
  #nextRenewal: number;
  readonly #metadata = new Metadata();

  constructor(
    Kind: new (address: string, credentials: ChannelCredentials, options: ClientOptions) => Stub,
    address: string,
    access: Access,
    private readonly timeoutMs: number,
  ) {
    const single = ONE_SERVER.test(address);
    const options = single ? CHANNEL : { ...CHANNEL, ...BALANCING };
    this.#open = () => new Kind(address, access.credentials ?? credentials.createInsecure(), options);
    this.#nextRenewal = single ? Infinity : 0;
    this.stub = this.#open();
    if (access.tenant !== undefined) this.#metadata.set("turnkeep-tenant", access.tenant);
    if (access.token !== undefined) this.#metadata.set("authorization", `Bearer ${access.token}`);
  }

  call<Request, Response>(method: Unary<Request, Response>, request: Request): Promise<Response> {
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + this.timeoutMs };
      const stub = this.stub;
      method.call(stub, request, this.#metadata.clone(), options, (error, response) => {
        if (error?.code === status.DEADLINE_EXCEEDED && stub === this.stub) this.#renew();
        if (error) reject(error);
        else resolve(response);
      });
    });
  }

  /** Leaves a hung replica sooner than pings would: a new channel uses only those that greet it. */
  #renew(): void {
    if (performance.now() < this.#nextRenewal) return;
    this.#nextRenewal = performance.now() + RENEWAL_PAUSE_MS;
    const old = this.stub;
    this.stub = this.#open();
    setTimeout(() => old.close(), this.timeoutMs).unref();
  }
}
