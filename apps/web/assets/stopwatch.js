/** Counts only the time for which it is told to run. */
export class Stopwatch {
  #seconds = 0;
  #since = null;

  get seconds() {
    return this.#seconds + (this.#since === null ? 0 : (performance.now() - this.#since) / 1000);
  }

  reset(seconds) {
    this.#seconds = seconds;
    this.#since = null;
  }

  run(running) {
    this.#seconds = this.seconds;
    this.#since = running ? performance.now() : null;
  }
}
