import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync } from "node:fs";
import { delimiter, join } from "node:path";

export { freePort } from "../../../scripts/control-plane.js";

/** The path of a program that a suite needs. A missing one fails the suite: nothing is skipped. */
export function need(program) {
  const folders = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  const found = folders.map((folder) => join(folder, program)).find(existsSync);
  if (!found) throw new Error(`${program} is not on the PATH: .ci/run shows how to install it`);
  return found;
}

export const exec = (program, args, options) =>
  execFileSync(need(program), args, { encoding: "utf8", stdio: "pipe", ...options });

/** Writes a self-signed certificate and its key to these paths. */
export const selfSign = (cert, key, ...subject) =>
  exec("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject]);

/** Starts a server with its output in a file. Returns what stops it, whose `signal` only signals it. */
export function daemon(program, args, log) {
  const output = openSync(log, "a");
  const child = spawn(need(program), args, { stdio: ["ignore", output, output] });
  const exited = once(child, "exit");
  const stop = async (signal = "SIGKILL") => {
    child.kill(signal);
    await exited;
  };
  return Object.assign(stop, { signal: (name) => child.kill(name) });
}
