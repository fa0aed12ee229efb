import { first, firstValueFrom, forkJoin, map, merge, type Observable, ReplaySubject, Subject } from "rxjs";
import { plural, printable } from "../../../core/text.js";
import type { Key, PlanChange, Step } from "../../../engine/model/change.js";
import { maybeSame, nameKey, refOf, type Scope, type ScopedRef } from "../../../kube/identity.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import { someOf } from "../../../report/words.js";
import type { Terms } from "../call/meaning.js";

const MAX_NOTE_BYTES = 300;

/** Follows what a script does after each of its calls, since that decides whether a harmless error stands. */
export class RestOfScript {
  /** Emits as each call that acts begins. */
  readonly callBegan = new Subject<void>();
  /** Whether the script exited with 0, once it has. */
  readonly ended = new ReplaySubject<boolean>();
  readonly #written = new Subject<ScopedRef>();
  readonly #tolerated = new Set<string>();
  /** The error of a restart or a scaling that found nothing. */
  #missed: string | undefined;
  #changedAny = false;

  /** Settles once it is known whether the script goes on past this error of a call, and meets the terms. */
  async tolerates(error: string, { mustWrite = [], missedItsObject }: Terms, scope: Scope): Promise<boolean> {
    const written = mustWrite.map((identifier) => {
      const object = { ...refOf(identifier), scope };
      return this.#written.pipe(first((it) => nameKey(it) === nameKey(object) && maybeSame(it, object)));
    });
    const wentOn: Observable<unknown> = written.length > 0 ? forkJoin(written) : this.callBegan;
    const atEnd = this.ended.pipe(map((succeeded) => succeeded && written.length === 0));
    if (!(await firstValueFrom(merge(wentOn.pipe(map(() => true)), atEnd)))) return false;
    const note = printable(cleanMessage(error, MAX_NOTE_BYTES));
    this.#tolerated.add(note);
    if (missedItsObject) this.#missed ??= note;
    return true;
  }

  /** Returns a function that takes each step of one call, to learn which objects it has written. */
  noteWrites(scope: Scope): (step: Step) => void {
    const planned = new Map<Key, ScopedRef>();
    return ({ changes }) => {
      for (const change of changes) {
        if (change.kind === "add" && !/^(?:Stage|Track)/.test(change.type)) planned.set(change.key, change.object);
        const object = change.kind === "update" && change.progress.status === "Completed" && planned.get(change.key);
        if (object) this.#written.next({ ...object, scope });
        this.#changedAny ||= !!object;
      }
    };
  }

  /** One note for all the errors that were tolerated. `changedOtherwise`: a command that no stand-in saw did some work. */
  remarks(changedOtherwise: boolean): PlanChange[] {
    const errors = [...this.#tolerated];
    const message = `the script changed nothing, as what it was to change is not there: ${this.#missed}`;
    if (this.#missed && !this.#changedAny && !changedOtherwise) return [{ kind: "doubt", message }];
    const count = errors.length === 1 ? "an error" : plural(errors.length, "error");
    return errors.length > 0 ? [{ kind: "warning", message: `the script tolerated ${count}: ${someOf(errors)}` }] : [];
  }
}
