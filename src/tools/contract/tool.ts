import type { OwnMapper, Traits } from "../../mapping/traits.js";
import type { Syntax } from "./command-line.js";
import type { Dialect } from "./dialect.js";

/** The name of a syntax that appliers write. */
export type DialectName =
  "kubectl" | "helm" | "kpt-json" | "kpt-text" | "kpt-table" | "go-json" | "go-string" | "config-sync";

/** All that it takes to read a tool's logs. It must load in a browser, so what runs the tool is in its `Driver`. */
export interface Tool {
  readonly name: string;
  /** Its syntaxes of output, by the name that `--format` takes. */
  readonly dialects: { readonly [Name in DialectName]?: Dialect };
  /** A syntax that commands which only read print too, and so is read only under `run`. */
  readonly dialectWhenWrapped?: Dialect;
  /** By the `producer` of its events, how they mark a run. */
  readonly producers: Readonly<Record<string, Traits>>;
  /** For events that are not shaped as cli-utils' are. */
  readonly mapper?: OwnMapper;
  /** Absent for a library or a controller, which has no command line. */
  readonly syntax?: Syntax;
}
