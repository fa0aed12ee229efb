import { defer, first, type Observable, observeOn, of, race, repeat, Subject, timer } from "rxjs";
import type { Cluster, ClusterSettings, OpenCluster } from "./cluster.js";
import { Look } from "./look.js";
import type { Place, Site } from "./place.js";

export type LookAt = (place: Place<Site>) => Look;

/** The clusters that a run's commands have acted on. Each is opened on first use. */
export class Clusters {
  /** Emits when one of them has answered or changed. */
  readonly changed = new Subject<void>();
  readonly settings: ClusterSettings;
  readonly #known = new Map<string, Cluster>();

  constructor(
    private readonly open: OpenCluster,
    settings: Omit<ClusterSettings, "began" | "onChange">,
  ) {
    this.settings = { ...settings, began: settings.scheduler.now(), onChange: () => this.changed.next() };
  }

  lookAt(site: Site | Error, isFinal?: boolean): Look {
    const key = site instanceof Error ? site.message : site.key;
    const cluster = this.#known.get(key) ?? this.open(site, this.settings);
    this.#known.set(key, cluster);
    return new Look(cluster, isFinal);
  }

  /** What `read` makes of the clusters now. There is no value while it awaits an answer, at most until `wakeAt`. */
  consult<Value>(read: (lookAt: LookAt) => Value, isFinal = false): { value?: Value; wakeAt: number } {
    const looks: Look[] = [];
    const value = read(({ access }) => {
      const look = this.lookAt(access, isFinal);
      looks.push(look);
      return look;
    });
    const wakeAt = looks.reduce((at, it) => Math.min(at, it.wakeAt), Infinity);
    return looks.some((it) => it.pending) ? { wakeAt } : { value, wakeAt };
  }

  /** What `read` makes of the first look at a cluster that has all its answers. */
  ask<Value>(site: Site | Error, read: (look: Look) => Value): Observable<Value> {
    const { scheduler } = this.settings;
    let look = this.lookAt(site);
    return defer(() => {
      look = this.lookAt(site, true);
      return of(read(look));
    }).pipe(
      repeat({ delay: () => race(this.changed, timer(look.wakeAt - look.now, scheduler)).pipe(observeOn(scheduler)) }),
      first(() => !look.pending),
    );
  }

  refresh(): void {
    for (const cluster of this.#known.values()) cluster.refresh?.();
  }

  close(): void {
    for (const cluster of this.#known.values()) cluster.close?.();
  }
}
