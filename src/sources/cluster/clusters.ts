import { auditTime, first, map, merge, type Observable, Subject, type Subscription, startWith } from "rxjs";
import { LONGEST_TIMER_MS } from "../../core/time.js";
import type { Cluster, ClusterSettings, OpenCluster } from "./cluster.js";
import { Look } from "./look.js";
import type { Place, Site } from "./place.js";

export type LookAt = (place: Pick<Place<Site>, "access">) => Look;

/** The clusters that a run's commands have acted on, and when to look at them. Each is opened on first use. */
export class Clusters {
  /** Emits when one of them has answered or changed. */
  readonly changed = new Subject<void>();
  /** Emits at the earliest time that {@link wakeAt} was given. The next look asks again for those that still matter. */
  readonly alarm = new Subject<void>();
  readonly settings: ClusterSettings;
  readonly #known = new Map<string, Cluster>();
  #next: { time: number; timer?: Subscription } = { time: Infinity };

  constructor(
    private readonly open: OpenCluster,
    settings: Omit<ClusterSettings, "began" | "onChange" | "wakeAt">,
  ) {
    const began = settings.scheduler.now();
    this.settings = { ...settings, began, onChange: () => this.changed.next(), wakeAt: (time) => this.wakeAt(time) };
  }

  wakeAt(time: number): void {
    if (time >= this.#next.time) return;
    const { scheduler } = this.settings;
    const ring = (): void => {
      this.#next = { time: Infinity };
      this.alarm.next();
    };
    this.#next.timer?.unsubscribe();
    this.#next = {
      time,
      timer: scheduler.schedule(ring, Math.min(Math.max(time - scheduler.now(), 0), LONGEST_TIMER_MS)),
    };
  }

  lookAt(site: Site | Error, isFinal?: boolean): Look {
    const key = site instanceof Error ? site.message : site.key;
    const cluster = this.#known.get(key) ?? this.open(site, this.settings);
    this.#known.set(key, cluster);
    return new Look(cluster, isFinal);
  }

  /** What `read` makes of the clusters now. Undefined while it awaits an answer. */
  consult<Value>(read: (lookAt: LookAt) => Value, isFinal = false): Value | undefined {
    const looks: Look[] = [];
    const value = read(({ access }) => {
      const look = this.lookAt(access, isFinal);
      looks.push(look);
      return look;
    });
    return looks.some((it) => it.pending) ? undefined : value;
  }

  /** What `read` makes of the first look at a cluster that has all its answers. */
  ask<Value>(access: Site, read: (look: Look) => Value): Observable<Value> {
    return merge(this.changed, this.alarm).pipe(
      auditTime(0, this.settings.scheduler),
      startWith(undefined),
      map(() => this.consult((lookAt) => read(lookAt({ access })), true)),
      first((value) => value !== undefined),
    );
  }

  refresh(): void {
    for (const cluster of this.#known.values()) cluster.refresh?.();
  }

  /** A look that is still under way can set no alarm after this. */
  close(): void {
    this.#next.timer?.unsubscribe();
    this.#next = { time: -Infinity };
    for (const cluster of this.#known.values()) cluster.close?.();
  }
}
