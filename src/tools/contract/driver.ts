import type { MonoTypeOperatorFunction } from "rxjs";
import type { Applier } from "../../forecasts/manifests.js";
import type { ChildOptions } from "../../io/child.js";
import { type LoginFlags, TEXT_FLAGS } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { Identifier, Scope } from "../../kube/identity.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { Rollout } from "../../report/schema.js";
import { type CommandLine, scopeIn } from "./command-line.js";
import type { Tool } from "./tool.js";

/** What a call is for, as far as that decides what its failure means. */
export type Purpose =
  /** Puts a set of objects in place, or takes one away. */
  | "deploys"
  /** Makes an object that must not exist yet, or changes or deletes one that must. */
  | "creates"
  | "amends"
  | "removes"
  /** Restarts or scales a workload. */
  | "nudges"
  /** Sets labels or annotations. */
  | "marks"
  /** Waits for an object to be ready, or to fail. */
  | "waits"
  | "awaits-failure"
  /** Runs a pod, whose output and exit code it passes on. */
  | "attaches"
  /** Is a dry run. */
  | "rehearses"
  /** Is a plugin, or speaks to the API server in its own words. Only the cluster can say what it did. */
  | "unknown";

/** What an error may say of a call's object: it is not there, is there already, or was not ready in time. */
export type Complaint = "absent" | "present" | "late";

/** One use of a tool: the wrapped command itself, or a command of a script. */
export interface Call extends ChildOptions {
  readonly line: CommandLine;
  /** When it began, by the run's clock. */
  readonly began: number;
  /** Where objects go that name no namespace, if its kubeconfig could be read. */
  readonly namespace: string | undefined;
  /** Connects to its cluster, as its user. Undefined if the cluster is not observed. */
  readonly connect: (() => Promise<Connection>) | undefined;
  /** What it was given on standard input, if `readsInput` asked for that and all of it could be kept. */
  readonly input: Promise<Uint8Array | undefined> | undefined;
  readonly wantsForecast: boolean;
  /** Whether readiness will be checked afterwards, which cannot be done for objects that are not known. */
  readonly waits: boolean;
  /** Is taught the secret values that the call is given, so that they can be masked. */
  readonly secrets: Secrets;
  /** Ends the preparing. */
  readonly signal: AbortSignal;
  /** Runs the call as a dry run, by adding these flags, and gives the forecast that it shows. */
  rehearse(...flags: string[]): Promise<Forecast | undefined>;
  warn(message: string): void;
}

/** Adds to the events of a tool's output what that leaves unsaid. */
export type Follower = MonoTypeOperatorFunction<ApplierEvent>;

/** What is found out about a call before it starts. */
export interface Preparation {
  forecast?: Forecast;
  follow?: Follower;
  /** The pod template that it was given for an object. */
  templateOf?: Forecast["templateOf"];
  /** The objects that it was given, if that is known. */
  objects?: readonly Identifier[];
  /** It was given manifests that could not be read here, which may name any namespace. */
  mayGoAnywhere?: boolean;
  /** How to go back to the revision of its release that was live before it. */
  rollout?: Rollout;
}

/** For the output of a script's commands that no stand-in saw. */
export interface LogContext extends ChildOptions, Pick<Call, "began" | "waits" | "secrets"> {
  /** Connects to where a command with this scope is taken to have acted. */
  reach(scope: Scope | undefined): Promise<{ connection: Connection; namespace: string }>;
}

/** All that it takes to run a tool, and to follow it to its cluster. */
export interface Driver {
  readonly tool: Tool;
  /** The calls that a stand-in need not look at, since they deploy nothing. Each is a shell pattern: see `Program`. */
  readonly passThrough: readonly string[];
  /** The words that the tool will act on, if its own settings add to those that were typed. */
  expand?(line: CommandLine, process: ChildOptions): Promise<readonly string[] | undefined>;
  loginOf(line: CommandLine, env: NodeJS.ProcessEnv): LoginFlags;
  /** Flags that make it tell more. A call gets them only if neither a script nor the user reads its output. */
  verboseFlags?(line: CommandLine): string[];
  /** Undefined for a call that only reads. */
  purposeOf(line: CommandLine): Purpose | undefined;
  /** How it words the errors that a script may get past. */
  readonly complaints?: Partial<Record<Complaint, RegExp>>;
  /** The object that an error says is there already, or is not there. */
  subjectOf?(error: string): Identifier | undefined;
  /** Whether it takes manifests from standard input. It then starts before it is prepared. */
  readsInput?(line: CommandLine): boolean;
  /** Whether its standard error leads up to its standard output. For most programs an error comes last. */
  logsFirst?(line: CommandLine, env: NodeJS.ProcessEnv): boolean;
  /** How it reads manifests. */
  applierOf?(line: CommandLine): Applier;
  /** Never rejects. */
  prepare(call: Call): Promise<Preparation>;
  followLog?(context: LogContext): Follower;
}

/** The flags of Kubernetes' cli-runtime, which kubectl and kpt share. */
export function loginIn({ args }: CommandLine): LoginFlags {
  return {
    ...scopeIn(args),
    server: args.get("-s", "--server"),
    ...Object.fromEntries(TEXT_FLAGS.map((name) => [name, args.get(`--${name}`)])),
    insecureSkipTlsVerify: args.isOn("--insecure-skip-tls-verify"),
    asGroups: args.all("--as-group"),
    asUserExtra: args.all("--as-user-extra"),
  };
}
