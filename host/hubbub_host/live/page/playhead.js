// Which time the page shows: the run's latest, or one that it moves through the past by itself.

export class Playhead {
  atS = 0;
  playing = true;
  speed = 1;
  held = false; // The slider is being dragged.
  #shownS = null;
  #jumped = false; // Since the last question, whose answer is then out of date.
  #movedMs = performance.now();

  constructor(following) {
    this.following = following;
  }

  jump(timeS) {
    if (this.following) this.playing = false;
    [this.following, this.atS, this.#shownS] = [false, Math.max(0, timeS), null];
    this.#jumped = true;
  }

  follow() {
    [this.following, this.#shownS] = [true, null];
    this.#jumped = true;
  }

  /** The times to ask for next. */
  move() {
    const nowMs = performance.now();
    const passedS = Math.min((nowMs - this.#movedMs) / 1000, 1);
    this.#movedMs = nowMs;
    if (this.playing && !this.held && !this.following) this.atS += passedS * this.speed;
    this.#jumped = false;
    return { at_s: this.following ? null : this.atS, since_s: this.#shownS };
  }

  /** Take note of the answer. Having caught up with the run, follow it or, at its end, stop. */
  arrive(view) {
    if (this.#jumped) return;
    this.atS = this.#shownS = view.at_s;
    if (view.at_s < view.now_s || this.held) return;
    if (view.finished) this.playing = this.following = false;
    else this.following = true;
  }
}
