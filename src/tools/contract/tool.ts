import type { OwnMapper, Traits } from "../../mapping/traits.js";
import type { Syntax } from "./command-line.js";
import type { Dialect } from "./dialect.js";

/** All that it takes to read a tool's logs. It must load in a browser, so what runs the tool is in its `Driver`. */
export interface Tool {
  readonly name: string;
  /** Its syntaxes of output, by the name that `--format` takes. */
  readonly dialects: Readonly<Record<string, Dialect>>;
  /** A syntax that commands which only read print too, and so is read only under `run`. */
  readonly dialectWhenWrapped?: Dialect;
  /** By the `producer` of its events, how they mark a run. */
  readonly producers: Readonly<Record<string, Traits>>;
  /** For events that are not shaped as cli-utils' are. */
  readonly mapper?: OwnMapper;
  /** Absent for a library or a controller, which has no command line. */
  readonly syntax?: Syntax;
}
