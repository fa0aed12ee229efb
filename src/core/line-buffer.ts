/** Cuts a stream at the ends of its lines, which are LF or CR, however its chunks fall. */
export class LineBuffer {
  /** What has come since the last line ended. Its reader decides how long it may grow. */
  unfinished = "";

  /** The whole lines that this chunk completes, with their endings. */
  take(chunk: string): string {
    const afterFeed = chunk.lastIndexOf("\n") + 1;
    const end = chunk.includes("\r", afterFeed) ? chunk.lastIndexOf("\r") + 1 : afterFeed;
    const lines = end > 0 ? this.unfinished + chunk.slice(0, end) : "";
    this.unfinished = end > 0 ? chunk.slice(end) : this.unfinished + chunk;
    return lines;
  }
}
