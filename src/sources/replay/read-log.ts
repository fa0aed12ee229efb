import { concat, defer, EMPTY, filter, groupBy, mergeMap, type Observable, of, tap } from "rxjs";
import { plural } from "../../core/text.js";
import type { QuietOptions } from "../../core/time.js";
import { CUT_SHORT, type Step } from "../../engine/change.js";
import type { Chunk } from "../../io/log/bytes.js";
import { toEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { type DecodeOptions, toEvents } from "../applier/decode.js";
import { DIALECTS, type DialectName } from "../applier/dialects/index.js";
import type { Forecast } from "../applier/forecast/forecast.js";
import { toSteps } from "../applier/mapping/to-steps.js";
import type { LogFormat } from "../log-format.js";

export interface ReadOptions extends Omit<DecodeOptions, "format">, QuietOptions {
  /** The formats to know besides the appliers' dialects. */
  formats: readonly LogFormat[];
  format?: string;
  forecast?: Forecast;
  /** Told, once the log has ended, that nothing in it was recognised. */
  onUnrecognised(complaint: string): void;
}

export function formatNames(formats: readonly LogFormat[]): string[] {
  return [...Object.keys(DIALECTS), ...formats.map(({ name }) => name)];
}

/** Reads one log of any known format. It is taken for an applier's unless another format is recognised first. */
export function readLog(chunks: Observable<Chunk>, options: ReadOptions): Observable<Step> {
  return defer(() => {
    const forced = options.formats.find(({ name }) => name === options.format);
    const candidates = forced ? [forced] : options.format ? [] : options.formats;
    let format: LogFormat | undefined;
    let recognised = false;
    let lines = 0;

    const choose = (entry: Entry): LogFormat | undefined => {
      lines = entry.line;
      if (recognised) return format;
      format = candidates.find((it) => it.recognises(entry));
      recognised = format !== undefined;
      return format;
    };
    const readApplier = (entries: Observable<Entry>): Observable<Step> =>
      entries.pipe(
        toEvents({ ...options, format: options.format as DialectName | undefined }),
        tap(() => {
          recognised = true;
        }),
        toSteps(options.forecast, options),
        filter(() => !format),
      );
    const complain = (): Observable<Step> => {
      if (recognised) return EMPTY;
      const known = options.format
        ? `the format ${options.format}`
        : `the known formats: ${formatNames(options.formats).join(", ")}`;
      options.onUnrecognised(
        lines === 0
          ? "no applier output found: the input is empty"
          : `no applier output found in ${plural(lines, "line")}, by ${known}`,
      );
      return of(CUT_SHORT);
    };

    const steps = chunks.pipe(
      toEntries(options),
      groupBy(choose),
      mergeMap((entries) =>
        entries.key ? entries.pipe(entries.key.toSteps(options)) : forced ? EMPTY : readApplier(entries),
      ),
    );
    return concat(steps, defer(complain));
  });
}
