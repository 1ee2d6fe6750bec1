/* Figures as people read them. */

/** Three significant digits, or more before the point.
 * @param {number} value */
function threeDigits(value) {
    return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} bytes
 * @returns {string} */
export function formatBytes(bytes) {
    if (bytes <= -0.5) {
        return `−${formatBytes(-bytes)}`;
    }
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    for (; bytes >= 1023.5 && unit < units.length - 1; unit++) {
        bytes /= 1024;
    }
    return `${unit === 0 ? Math.round(bytes) : threeDigits(bytes)} ${units[unit]}`;
}

/** The unit that suits a duration, and its length in nanoseconds.
 * @param {number} ns
 * @returns {[string, number]} */
export function timeUnit(ns) {
    /** @type {[string, number, number][]} name, length, and the duration that outgrows it */
    const units = [
        ["µs", 1e3, 1e6],
        ["ms", 1e6, 1e9],
        ["s", 1e9, 600e9],
        ["min", 60e9, 36e12],
    ];
    const [name, length] = units.find(unit => ns < unit[2]) || ["h", 3.6e12];
    return [name, length];
}

/** @param {number} ns */
export function formatTime(ns) {
    const [name, length] = timeUnit(ns);
    return ns === 0 ? "0 s" : `${threeDigits(ns / length)} ${name}`;
}

/** A format that shows a difference with its sign.
 * @param {(amount: number) => string} format */
export function formatChange(format) {
    return (/** @type {number} */ change) =>
        (change >= 0.5 ? "+" : change <= -0.5 ? "−" : "") + format(Math.abs(change));
}

/** @param {number} count */
export function formatCount(count) {
    return Math.round(count).toLocaleString("en-US");
}

/** For a count that is an estimate.
 * @param {number} count */
export function formatRoughly(count) {
    return formatCount(Number(count.toPrecision(3)));
}

/** @param {number} count
 * @param {string} noun */
export function plural(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part
 * @param {number} whole */
export function formatShare(part, whole) {
    const percent = whole > 0 ? (100 * part) / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** Drops the zeros after the point of a round figure, for an axis.
 * @param {string} figure */
export function trimZeros(figure) {
    return figure.replace(/\.0+ |(\.\d*[1-9])0+ /, "$1 ");
}

/** Rounded up, as in memgc report, so that no estimate passes for exact.
 * @param {number} fraction */
export function formatError(fraction) {
    return fraction > 0 ? `±${Math.ceil(100 * fraction)}%` : "";
}
