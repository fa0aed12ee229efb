/** A reading of a run's own clock, which in a replay or an old log is far from the wall clock. */
export interface RunClock {
  /** The run's time, in milliseconds since 1970. */
  time: number;
  /** How much faster than the wall clock it runs. */
  speed: number;
  /** When it was read, by `performance.now()`. */
  readAt: number;
}

export function timeNow({ time, speed, readAt }: RunClock): number {
  return time + (performance.now() - readAt) * speed;
}
