/** How programs that are built on client-go word their trouble, whichever they are. */

export const CONNECTION_ERROR =
  /connection (?:refused|reset|lost|timed out)|to the server \S{1,512} was refused|Unable to connect to the server|i\/o timeout|no such host|no route to host|TLS handshake timeout|cluster unreachable|": (?:unexpected )?EOF/;
export const LOGIN_ERROR =
  /must be logged in to the server|\(Unauthorized\)|asked for the client to provide credentials|getting credentials: /;
export const SERVER_FAULT =
  /\((?:InternalError|ServiceUnavailable|Timeout|ServerTimeout|BadGateway)\)|Internal error occurred|server is currently unable to handle|an error on the server \(|etcdserver: /;

/** The words of the library that kubectl applies and deletes with, and that kpt and cli-utils use too. */
export const APPLY_ERROR = /error when (?:creating|applying patch|retrieving current)|error validating "/;
export const DELETE_ERROR = /when deleting/;

/** The header of a line of klog. Its group is the file that logged it. */
export const KLOG = /^[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{1,9} {1,16}\d{1,16} ([\w./-]{1,256}):\d{1,9}\] /;

/** Whether trying again, with nothing changed, may well succeed. */
export function isTransient(error: string): boolean {
  return CONNECTION_ERROR.test(error) || SERVER_FAULT.test(error);
}
