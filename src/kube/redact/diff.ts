const FIRST = /^\s{0,8}(?:@@ -\d|&?\w{1,32}\.\w{1,64}\{$)/;
/** A log's lines may have lost their indentation, so a line of context is known by how it starts or ends. */
const START = /^(?:\s|@@ |\.\.\. \/\/|["}\])]|\{(?!")|[+-](?:\s\s|\s?["{}\]]|$))/;
const END = /^(?!\+ \S).{0,4096}[,{([]$/;

/** Follows the diff that the API server adds when it forbids a change: a unified diff of JSON, or go-cmp's. */
export class FieldDiff {
  #state: "outside" | "announced" | "inside" | "string" = "outside";

  /** Whether the next line can be part of a diff. */
  get expected(): boolean {
    return this.#state !== "outside";
  }

  copy(): FieldDiff {
    const copy = new FieldDiff();
    copy.#state = this.#state;
    return copy;
  }

  /** Give it each line in turn. Undefined for one that is no part of a diff. */
  read(line: string): "first" | "rest" | undefined {
    const state = this.#state;
    if (state === "announced" && FIRST.test(line)) {
      this.#state = "inside";
      return "first";
    }
    if (state === "string" || (state === "inside" && (START.test(line) || END.test(line)))) {
      // go-cmp puts a value of several lines between triple quotes.
      if (line.endsWith('"""')) this.#state = state === "string" ? "inside" : "string";
      return "rest";
    }
    this.#state = line.includes(": Forbidden: ") ? "announced" : "outside";
    return undefined;
  }
}
