const FIRST = /^\s{0,8}(?:@@ -\d|&?\w{1,32}\.\w{1,64}\{$)/;
/** A log's lines may have lost their indentation, so a line of context is known by how it starts or ends. */
const START = /^(?:\s|@@ |\.\.\. \/\/|["}\])]|\{(?!")|[+-](?:\s\s|\s?["{}\]]|$))/;
const END = /^(?!\+ \S).{0,4096}[,{([]$/;

type State = "outside" | "announced" | "inside" | "string";

/** Follows the diff that the API server adds when it forbids a change: a unified diff of JSON, or go-cmp's. */
export class FieldDiff {
  #state: State = "outside";

  /** Whether the next line can be part of a diff. */
  get expected(): boolean {
    return this.#state !== "outside";
  }

  /** Give it each line in turn. Undefined for one that is no part of a diff. With `peek`, the line is forgotten. */
  read(line: string, peek = false): "first" | "rest" | undefined {
    const [before, after] = [this.#state, stateAfter(this.#state, line)];
    if (!peek) this.#state = after;
    if (after === "outside" || after === "announced") return undefined;
    return before === "announced" ? "first" : "rest";
  }
}

function stateAfter(state: State, line: string): State {
  // go-cmp puts a value of several lines between triple quotes.
  const isQuote = line.endsWith('"""');
  if (state === "string") return isQuote ? "inside" : "string";
  if (state === "inside" && (START.test(line) || END.test(line))) return isQuote ? "string" : "inside";
  if (state === "announced" && FIRST.test(line)) return "inside";
  return line.includes(": Forbidden: ") ? "announced" : "outside";
}
