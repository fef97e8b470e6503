// The gRPC clients of the backend, their access token, and their errors.

import { Code, ConnectError, createClient, decodeBinaryHeader } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";

import { Backend, Workbench } from "../generated/cas_pb";

const TOKEN = "cas-token";
const script = document.getElementById("app");
export const nonce = script?.nonce ?? "";

const transport = createGrpcWebTransport({
  baseUrl: location.origin,
  interceptors: [
    (next) => (request) => {
      if (!request.header.has("authorization")) {
        request.header.set("authorization", `Bearer ${token() ?? ""}`);
      }
      request.header.set("cas-version", script?.dataset.version ?? "");
      return next(request);
    },
  ],
});

export const workbench = createClient(Workbench, transport);
export const backend = createClient(Backend, transport);

export function token(): string | null {
  return localStorage.getItem(TOKEN);
}

export function saveToken(token: string): void {
  localStorage.setItem(TOKEN, token);
}

/** Calls `listener` when another page of this browser signs in or out. */
export function onTokenChange(listener: () => void): void {
  addEventListener("storage", ({ key }) => key === TOKEN && listener());
}

/**
 * Checks and saves a token, and returns the failure if there is one. A token that the backend
 * refuses never replaces a saved one.
 */
export async function offerToken(offered: string): Promise<Failure | undefined> {
  if (!/^[!-~]+$/.test(offered)) return { code: "token", text: "That is no token." };
  const headers = { authorization: `Bearer ${offered}` };
  const refusal = await backend.status({}, { headers }).then(() => undefined, failure);
  if (!refusal || (token() == null && refusal.code !== "token")) saveToken(offered);
  return refusal;
}

export function forgetToken(): void {
  localStorage.removeItem(TOKEN);
}

export function requestId(): bigint {
  return (crypto.getRandomValues(new BigUint64Array(1))[0] ?? 0n) >> 11n;
}

export interface Failure {
  /** The backend's error code. It is absent if the call may never have arrived. */
  code?: string;
  text: string;
}

export function failure(cause: unknown): Failure {
  const { code, metadata, rawMessage } = ConnectError.from(cause);
  const [word, hint] = [metadata.get("cas-code"), metadata.get("cas-hint-bin")];
  if (word != null) {
    const advice = hint == null ? "" : `\n${new TextDecoder().decode(decodeBinaryHeader(hint))}`;
    return { code: word, text: rawMessage + advice };
  }
  if (code === Code.Unauthenticated) return { code: "token", text: "That token is wrong." };
  if (code === Code.OutOfRange) return { code: "too-large", text: "The text is too large." };
  if (code === Code.PermissionDenied || metadata.has("grpc-message")) {
    return { code: "refused", text: rawMessage };
  }
  return { text: "The backend is out of reach." };
}
