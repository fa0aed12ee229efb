import { type Observable, type OperatorFunction, pipe, Subject, type Subscription, tap } from "rxjs";
import { InputError } from "../../core/limits.js";
import { plural } from "../../core/text.js";
import { transform } from "../../core/transform.js";
import { untilAborted } from "../../engine/abort.js";
import { cutShort, type Step } from "../../engine/model/change.js";
import type { Chunk } from "../../io/log/bytes.js";
import { toEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { isWork } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { toSteps } from "../../mapping/to-steps.js";
import type { DialectName } from "../../tools/contract/tool.js";
import { DIALECTS, PRODUCERS } from "../../tools/index.js";
import type { LogFormat } from "../capture/log-format.js";
import { DEAF, toEvents } from "../log/decode.js";
import type { DecodeOptions, ScriptOptions } from "../log/options.js";

export interface ReadOptions extends Omit<DecodeOptions, "format"> {
  /** The formats to know besides the appliers' dialects. */
  formats: readonly LogFormat[];
  format?: string;
  forecast?: Forecast;
  signal?: AbortSignal;
  /** The name of the file that is read. A file in which nothing is recognised is an error, and not only a warning. */
  file?: string;
}

export function formatNames(formats: readonly LogFormat[]): string[] {
  return [...DIALECTS.keys(), ...formats.map(({ name }) => name)];
}

/** Reads one input. It is taken for an applier's log until another format is recognised, which starts the next plan. */
export function readLog(options: ReadOptions): OperatorFunction<Chunk, Step> {
  const { formats, format: name, signal, file } = options;
  const forced = formats.find((it) => it.name === name);
  const candidates = name ? formats.filter((it) => it === forced) : formats;
  const link: ScriptOptions["link"] = {};

  const readSections = transform<Entry, Step>((emit, subscription) => {
    /** A stretch of the input in one format. With none, it is an applier's. */
    let section: { format: LogFormat | undefined; entries: Subject<Entry>; reading: Subscription } | undefined;
    const errors: unknown[] = [];
    let recognised = false;
    let lines = 0;

    const readApplier = (entries: Observable<Entry>): Observable<Step> =>
      entries.pipe(
        toEvents({ ...options, format: name as DialectName | undefined, link }),
        tap((event) => (recognised ||= isWork(event))),
        toSteps(PRODUCERS, { ...options, forecast: recognised ? undefined : options.forecast, link }),
      );

    const begin = (format: LogFormat | undefined): void => {
      // A capture may begin with noise, such as a client's errors, which the applier's reader must not report.
      if (!recognised && format && !format.endsAt) section?.reading.unsubscribe();
      section?.entries.complete();
      link.cues = undefined;
      emit({ time: undefined, changes: [{ kind: "next-log" }] });
      recognised ||= format !== undefined;
      const entries = new Subject<Entry>();
      const steps = entries.pipe(format ? format.toSteps(options) : readApplier);
      section = { format, entries, reading: steps.subscribe({ next: emit, error: (error) => errors.push(error) }) };
      subscription.add(section.reading);
    };

    const formatOf = (entry: Entry): LogFormat | undefined => {
      const current = section?.format;
      if (current?.recognises(entry)) return current;
      const other = candidates.find((it) => it.recognises(entry));
      return other ?? (current && (name || !isApplierEntry(entry)) ? current : undefined);
    };

    return {
      next(entry) {
        lines = entry.line;
        const format = formatOf(entry);
        if (forced && !format) return;
        if (!section || section.format !== format || (format?.endsAt && format.recognises(entry))) begin(format);
        section?.entries.next(entry);
        if (format?.endsAt?.(entry)) {
          section?.entries.complete();
          section = undefined;
        }
        if (errors.length > 0) throw errors[0];
      },
      end(broken) {
        if (broken) return section?.entries.error(undefined);
        section?.entries.complete();
        if (errors.length > 0) throw errors[0];
        if (recognised || signal?.aborted) return;
        const known = name ? `the format ${name}` : `the known formats: ${formatNames(formats).join(", ")}`;
        const where = lines === 0 ? ": the input is empty" : ` in ${plural(lines, "line")}, by ${known}`;
        const complaint = `no applier output found${where}`;
        if (file) throw new InputError(`${file}: ${complaint}`);
        options.onWarning?.({ message: complaint });
        emit(cutShort(complaint));
      },
    };
  });
  return untilAborted(signal, pipe(toEntries({ ...options, link }), readSections));
}

/** Whether any dialect knows this entry by itself. */
function isApplierEntry(entry: Entry): boolean {
  return [...DIALECTS.values()].some((dialect) => dialect(DEAF).read(entry));
}
