import type { Observable } from "rxjs";

/** What a request shows the API server: a token, or a certificate and its key. */
export interface Credential {
  token?: string;
  cert?: string;
  key?: string;
  /** Another, for when the server has refused this one. */
  renewed?: Observable<Credential>;
}
