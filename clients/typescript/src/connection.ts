import { credentials, Metadata } from "@grpc/grpc-js";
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
};

/** A generated stub, with promises, metadata and a deadline. */
export class Connection<Stub extends Client> {
  readonly stub: Stub;
  readonly #metadata = new Metadata();

  constructor(
    Kind: new (address: string, credentials: ChannelCredentials, options: ClientOptions) => Stub,
    address: string,
    access: Access,
    private readonly timeoutMs: number,
  ) {
    this.stub = new Kind(address, access.credentials ?? credentials.createInsecure(), CHANNEL);
    if (access.tenant !== undefined) this.#metadata.set("turnkeep-tenant", access.tenant);
    if (access.token !== undefined) this.#metadata.set("authorization", `Bearer ${access.token}`);
  }

  call<Request, Response>(method: Unary<Request, Response>, request: Request): Promise<Response> {
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + this.timeoutMs };
      method.call(this.stub, request, this.#metadata.clone(), options, (error, response) =>
        error ? reject(error) : resolve(response),
      );
    });
  }
}
