import { AsyncSubject, first, firstValueFrom, forkJoin, map, merge, type Observable, Subject } from "rxjs";
import { plural } from "../../../core/text.js";
import type { Key, PlanChange, Step } from "../../../engine/model/change.js";
import { maybeSame, nameKey, refOf, type Scope, type ScopedRef } from "../../../kube/identity.js";
import { someOf } from "../../../report/words.js";
import type { Purpose } from "../../../tools/contract/driver.js";
import type { Sequel } from "../call/ending.js";

/** Follows what a script does after each of its calls, since that decides whether a harmless error stands. */
export class ScriptSequel {
  /** Emits as each call that acts begins. */
  readonly began = new Subject<void>();
  /** Whether the script exited with 0, once it has. */
  readonly ended = new AsyncSubject<boolean>();
  readonly #written = new Subject<ScopedRef>();
  readonly #tolerated = new Set<string>();
  /** The error of a restart or a scaling that found nothing. */
  #inVain: string | undefined;
  #changedAny = false;

  /** The sequel of a call that acts in this scope. `release` lets the script go on past that call. */
  of(scope: Scope, release: () => void): Sequel {
    return {
      goesOn: (unlessWritten) => {
        const written = unlessWritten.map((identifier) => {
          const object = { ...refOf(identifier), scope };
          return this.#written.pipe(first((it) => nameKey(it) === nameKey(object) && maybeSame(it, object)));
        });
        const sign: Observable<unknown> = written.length > 0 ? forkJoin(written) : this.began;
        const atEnd = this.ended.pipe(map((well) => well && written.length === 0));
        const answer = firstValueFrom(merge(sign.pipe(map(() => true)), atEnd));
        release();
        return answer;
      },
      tolerate: (error, inVain) => {
        this.#tolerated.add(error);
        if (inVain) this.#inVain ??= error;
      },
    };
  }

  /** Returns a function that takes each step of a call, to learn which objects it has written. */
  follow(scope: Scope, purpose: Purpose): (step: Step) => void {
    const planned = new Map<Key, ScopedRef>();
    const counts = purpose !== "rehearses" && purpose !== "marks";
    return ({ changes }) => {
      for (const change of counts ? changes : []) {
        if (change.kind === "add" && !/^(?:Stage|Track)/.test(change.type)) planned.set(change.key, change.object);
        const object = change.kind === "update" && change.progress.status === "Completed" && planned.get(change.key);
        if (object) this.#written.next({ ...object, scope });
        this.#changedAny ||= !!object;
      }
    };
  }

  finish(succeeded: boolean): void {
    this.ended.next(succeeded);
    this.ended.complete();
  }

  /** One note for all the errors that were let off. `changedOtherwise`: a command that no stand-in saw did some work. */
  remarks(changedOtherwise: boolean): PlanChange[] {
    const errors = [...this.#tolerated];
    const message = `the script changed nothing, as what it was to change is not there: ${this.#inVain}`;
    if (this.#inVain && !this.#changedAny && !changedOtherwise) return [{ kind: "doubt", message }];
    const count = errors.length === 1 ? "an error" : plural(errors.length, "error");
    return errors.length > 0 ? [{ kind: "warning", message: `the script tolerated ${count}: ${someOf(errors)}` }] : [];
  }
}
