import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { attempt } from "../../core/attempt.js";
import { hrefOf, navigate } from "./address.js";

/** The name of the shared token's two halves. Cookies do not tell ports apart, so it holds the page's whole address. */
const SHARED = `kube-progress-${location.origin}${location.pathname.replace(/\/$/, "")}`.replace(/\W/g, "-");

/** A token that was given to this tab and is not yet accepted, and the one that tabs shared at the time. */
let offer: { token: string; shared: string | undefined } | undefined;

export function TokenForm({ refused }: { refused: boolean }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    offer = { token: field.current?.value ?? "", shared: sharedToken() };
    navigate({});
  };
  return (
    <form class="token card" onSubmit={submit}>
      <label>
        This server needs a token
        <input ref={field} name="token" type="password" autocomplete="current-password" required />
      </label>
      {refused && (
        <p class="state failed" role="alert">
          That token is wrong.
        </p>
      )}
      <button type="submit">Open</button>
    </form>
  );
}

/** The token given to this tab, unless another tab has signed in since. One in the fragment leaves the address bar. */
export function currentToken(): string | undefined {
  // Not by URLSearchParams, which would read a "+" as a space.
  const given = /[#&]token=([^&]*)/.exec(location.hash)?.[1];
  const shared = sharedToken();
  if (given !== undefined) {
    const decode = (escapes: string): string => attempt(() => decodeURIComponent(escapes)) ?? escapes;
    offer = { token: given.replace(/(?:%[\da-f]{2})+/gi, decode), shared };
    history.replaceState(history.state, "", hrefOf({}));
  }
  const token = offer && offer.shared === shared ? offer.token : (shared ?? sessionStorage.getItem("token"));
  return token?.replace(/\p{Cc}/gu, "") || undefined;
}

/**
 * Keeps a token for other tabs until the browser closes. Local storage would outlive the browser, and a session cookie
 * is sent to every port of the host. So the cookie holds random bytes, and local storage the token XORed with them.
 */
export function shareToken(token: string): void {
  // For a browser that refuses cookies.
  sessionStorage.setItem("token", token);
  if (sharedToken() === token) return;
  const bytes = new TextEncoder().encode(token);
  const pad = crypto.getRandomValues(new Uint8Array(bytes.length));
  // biome-ignore lint/suspicious/noDocumentCookie: a page served over plain HTTP has no Cookie Store API.
  document.cookie = `${SHARED}=${toBase64(pad)}; path=/; samesite=lax`;
  localStorage.setItem(SHARED, toBase64(xor(bytes, pad)));
}

function sharedToken(): string | undefined {
  const halves = [new RegExp(`(?:^|; )${SHARED}=([^;]*)`).exec(document.cookie)?.[1], localStorage.getItem(SHARED)];
  // Another program on this host may have overwritten the cookie.
  const [pad, masked] = halves.map((it) => attempt(() => fromBase64(it ?? "")));
  return pad?.length && pad.length === masked?.length ? new TextDecoder().decode(xor(masked, pad)) : undefined;
}

const xor = (bytes: Uint8Array, pad: Uint8Array): Uint8Array => bytes.map((byte, i) => byte ^ (pad[i] ?? 0));
const toBase64 = (bytes: Uint8Array): string => btoa(String.fromCharCode(...bytes));
const fromBase64 = (text: string): Uint8Array => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
