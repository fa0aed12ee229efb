/** Times each task in turn, round after round, so that noise hits all alike. Gives each one's median in milliseconds. */
export async function race(tasks, rounds = 7) {
  const samples = tasks.map(() => []);
  for (let round = -1; round < rounds; round++) {
    for (const [i, task] of tasks.entries()) {
      const start = performance.now();
      await task();
      if (round >= 0) samples[i].push(performance.now() - start);
    }
  }
  return samples.map((times) => times.sort((a, b) => a - b)[times.length >> 1]);
}

export const ms = (time) => `${time.toFixed(time < 100 ? 1 : 0)} ms`;

/** Prints one row of the results. A missed target fails the run. */
export function row(work, figures, value, target) {
  const met = value >= (target.least ?? 0) && value <= (target.most ?? Number.POSITIVE_INFINITY);
  const bound = target.least ? `≥ ${target.least}` : `≤ ${target.most}`;
  console.log(`| ${work} | ${figures} | ${value.toFixed(2)} | ${bound}${met ? "" : ", missed"} |`);
  if (!met) process.exitCode = 1;
}

/** Delivers every report of a synchronous stream, checks the verdict, and returns the last. */
export function drain(reports, outcome = "Succeeded") {
  let last;
  reports.subscribe((report) => {
    last = report;
  });
  if (last?.outcome !== outcome) throw new Error(`the run ended ${last?.outcome}, not ${outcome}`);
  return last;
}
