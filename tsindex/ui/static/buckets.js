// A trend from the server, placed on an axis of times or of offsets.

export class Buckets {
  constructor(trend, isTimed) {
    Object.assign(this, trend);
    this.isTimed = isTimed;
    this.isNewestFirst = isTimed && trend.start[0] > trend.start.at(-1);
    // Where each bucket begins and ends on the axis.
    this.left = isTimed ? trend.start : trend.offsets.slice(0, -1);
    this.right = isTimed ? trend.end : trend.offsets.slice(1).map((offset) => offset - 1);
    this.range = [Math.min(this.left[0], this.left.at(-1)), Math.max(this.right[0], this.right.at(-1))];
  }

  // Times make an axis only if they run one way.
  static canBeTimed({ clock, start }) {
    const runs = (sign) => start.every((time, index) => !index || sign * (time - start[index - 1]) >= 0);
    return clock !== null && start[0] !== start.at(-1) && (runs(1) || runs(-1));
  }

  // Where the samples from `start` to `stop` lie on the axis, as far as these buckets hold them.
  rangeOf(start, stop) {
    const [first, last] = [Math.max(start, this.offsets[0]), Math.min(stop, this.offsets.at(-1)) - 1];
    if (first > last) return null;
    const positions = [first, last].map((offset) => {
      const bucket = this.offsets.findLastIndex((own) => own <= offset);
      const share = (offset - this.offsets[bucket]) / (this.offsets[bucket + 1] - 1 - this.offsets[bucket] || 1);
      return this.left[bucket] + (this.isNewestFirst ? 1 - share : share) * (this.right[bucket] - this.left[bucket]);
    });
    return positions.sort((a, b) => a - b);
  }

  // The bucket whose value applies at a position.
  at(x) {
    const isHeld = this.sampling === "changes";
    const away = (bucket) => (isHeld && this.left[bucket] > x ? Infinity : Math.abs(this.left[bucket] - x));
    return this.left.reduce((best, _, bucket) => (away(bucket) < away(best) ? bucket : best), 0);
  }

  // The line through each bucket's low and high as points [x, y], with a null y at each hole.
  line({ low, high, last, after_hole }) {
    const isHeld = this.isTimed && this.sampling === "changes";
    const order = [...low.keys()].filter((bucket) => low[bucket] !== null);
    if (this.isNewestFirst) order.reverse();
    const points = [];
    order.forEach((bucket, index) => {
      const [x, previous] = [this.left[bucket], points.at(-1)?.[1] ?? low[bucket]];
      if (index && after_hole[this.isNewestFirst ? order[index - 1] : bucket]) points.push([x, null]);
      if (index && isHeld) points.push([x, previous]);
      const isRising = previous - low[bucket] <= high[bucket] - previous;
      points.push([x, (isRising ? low : high)[bucket]], [this.right[bucket], (isRising ? high : low)[bucket]]);
      if (isHeld) points.push([this.right[bucket], last[bucket]]);
    });
    return points;
  }

  // The ranges of the axis in which a channel lacks values: its `line`'s breaks, and buckets with a missing share.
  holes(channel, line) {
    const breaks = line.flatMap(([x, y], index) => (y === null ? [[line[index - 1][0], x]] : []));
    const partial = channel.missing.flatMap((share, bucket) =>
      share ? [[this.left[bucket], this.right[bucket]]] : [],
    );
    return [...breaks, ...partial];
  }
}
