import { concat, defer, EMPTY, type Observable, of, pipe, Subject, tap } from "rxjs";
import { plural } from "../../core/text.js";
import type { QuietOptions } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import { untilAborted } from "../../engine/abort.js";
import { cutShort, type Step } from "../../engine/model/change.js";
import type { Chunk } from "../../io/log/bytes.js";
import { type Skimming, toEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { isWork } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { toSteps } from "../../mapping/to-steps.js";
import { DIALECTS, type DialectName, PRODUCERS } from "../../tools/index.js";
import type { LogFormat } from "../capture/log-format.js";
import { isApplierEntry, toEvents } from "../log/decode.js";
import type { DecodeOptions } from "../log/options.js";

export interface ReadOptions extends Omit<DecodeOptions, "format">, QuietOptions {
  /** The formats to know besides the appliers' dialects. */
  formats: readonly LogFormat[];
  format?: string;
  forecast?: Forecast;
  signal?: AbortSignal;
  /** Told, once the log has ended, that nothing in it was recognised. */
  onUnrecognised(complaint: string): void;
}

export function formatNames(formats: readonly LogFormat[]): string[] {
  return [...DIALECTS.keys(), ...formats.map(({ name }) => name)];
}

export const NEXT_LOG: Step = { time: undefined, changes: [{ kind: "next-log" }] };

/** A stretch of the input in one format. With none, it is an applier's. */
interface Section {
  format: LogFormat | undefined;
  entries: Subject<Entry>;
}

/** Reads one input. It is taken for an applier's log until another format is recognised, which starts the next plan. */
export function readLog(chunks: Observable<Chunk>, options: ReadOptions): Observable<Step> {
  return defer(() => {
    const forced = options.formats.find(({ name }) => name === options.format);
    const candidates = forced ? [forced] : options.format ? [] : options.formats;
    let recognised = false;
    let lines = 0;
    const skimming: Skimming = {};

    const readApplier = (entries: Observable<Entry>): Observable<Step> => {
      const link = {};
      const forecast = recognised ? undefined : options.forecast;
      return entries.pipe(
        toEvents({ ...options, format: options.format as DialectName | undefined, link }, skimming),
        tap((event) => {
          recognised ||= isWork(event);
        }),
        toSteps(PRODUCERS, { ...options, forecast, link }),
      );
    };

    const readSections = transform<Entry, Step>((emit, subscription) => {
      let section: Section | undefined;
      let failure: { error: unknown } | undefined;
      /** While set, steps are dropped. */
      let muted = false;

      const begin = (format: LogFormat | undefined): Section => {
        // A capture may begin with noise, such as a client's errors, which the applier's reader must not report.
        muted = !recognised && format !== undefined && !format.endsAt;
        section?.entries.complete();
        muted = false;
        skimming.cues = undefined;
        if (section) emit(NEXT_LOG);
        recognised ||= format !== undefined;
        const entries = new Subject<Entry>();
        const steps = format ? entries.pipe(format.toSteps(options)) : readApplier(entries);
        const error = (error: unknown): void => {
          failure = { error };
        };
        subscription.add(steps.subscribe({ next: (step) => muted || emit(step), error }));
        return { format, entries };
      };

      const formatOf = (entry: Entry): LogFormat | undefined => {
        const current = section?.format;
        if (current?.recognises(entry)) return current;
        const other = candidates.find((it) => it.recognises(entry));
        return other ?? (current && (options.format || !isApplierEntry(entry)) ? current : undefined);
      };

      return {
        next(entry) {
          lines = entry.line;
          const format = formatOf(entry);
          if (forced && !format) return;
          if (!section || section.format !== format) section = begin(format);
          section.entries.next(entry);
          if (!forced && format?.endsAt?.(entry)) section = begin(undefined);
          if (failure) throw failure.error;
        },
        end(broken) {
          if (broken) section?.entries.error(undefined);
          else section?.entries.complete();
          if (failure && !broken) throw failure.error;
        },
      };
    });

    const complain = (): Observable<Step> => {
      if (recognised || options.signal?.aborted) return EMPTY;
      const known = options.format
        ? `the format ${options.format}`
        : `the known formats: ${formatNames(options.formats).join(", ")}`;
      const complaint =
        lines === 0
          ? "no applier output found: the input is empty"
          : `no applier output found in ${plural(lines, "line")}, by ${known}`;
      options.onUnrecognised(complaint);
      return of(cutShort(complaint));
    };

    return concat(
      chunks.pipe(untilAborted(options.signal, pipe(toEntries(options, skimming), readSections))),
      defer(complain),
    );
  });
}
