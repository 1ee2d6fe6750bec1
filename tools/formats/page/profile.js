/* The data that html.c writes into the page, and the sums that are taken over it.
 *
 * Times are in nanoseconds since the trace began. The run is cut into equal slices, and a range is
 * made of whole slices.
 */
import { byId } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";

/**
 * @typedef {[stack: number, born: number, died: number,
 *            samples: number, amount: number, objects: number, variance: number]} Cell
 *   The blocks of one stack that were born in one slice and died in another. Only the live view
 *   tells deaths; `died` is otherwise the number of slices, as it is for survivors.
 * @typedef {[point: number, kind: number, count: number, total: number, longest: number]} Pauses
 * @typedef {"allocated" | "live" | "peak" | "promoted" | "cpu"} ViewName
 *
 * @typedef {object} Trace
 * @property {string} program
 * @property {number} rate
 * @property {number} started since the epoch
 * @property {number} skipped the time before a flight recorder's window, where the page begins
 * @property {number} peakTime
 *
 * @typedef {object} Data
 * @property {Trace[]} traces
 * @property {ViewName} firstView
 * @property {0 | 1} filtered
 * @property {0 | 1} elided rare stacks have "…" for some of their frames
 * @property {number} incomplete how many traces were cut short or damaged
 * @property {number} droppedSamples
 * @property {number} pausedShare
 * @property {string[]} notes
 * @property {number} duration
 * @property {number} step the time that each point of `live`, `rss` and `pauses` covers
 * @property {number[]} live the highest figure at each point
 * @property {number[]} rss
 * @property {Pauses[]} pauses
 * @property {number} slice the time that each slice covers
 * @property {number} slices
 * @property {string[]} names
 * @property {[name: number, file: number, line: number, ...hints: number[]][]} frames hints are
 *   names of what was passed over below a site, by its blocks and by its CPU samples
 * @property {number[]} stacks a tree whose root is 0: for each node, how far before it its parent
 *   is, and its frame. In a large profile only sites have lines
 * @property {Record<ViewName, Cell[]>} cells
 *
 * @typedef {{from: number, to: number}} Range slices, `to` not included
 * @typedef {{name: string, file: string, line: number, hints: string[]}} Frame
 * @typedef {{samples: number, amount: number, objects: number, variance: number}} Weight
 * @typedef {Weight & {frame: Frame}} Site
 *
 * @typedef {object} View
 * @property {ViewName} name
 * @property {string} label
 * @property {string} heading of the column of amounts
 * @property {(amount: number) => string} format
 * @property {string} unit of amounts
 * @property {string} whole what the total is, over the whole run
 * @property {string} ranged what it is over a range
 *
 * @typedef {object} Selection
 * @property {View} view
 * @property {Weight} total
 * @property {Float64Array} own the amount at each stack, without what its callees add
 * @property {Site[]} sites
 */

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent || "");

/** @type {Frame[]} */
export const frames = data.frames.map(([name, file, line, ...hints]) => ({
    name: data.names[name] || "<unknown>",
    file: data.names[file],
    line,
    hints: hints.map(hint => data.names[hint]),
}));

/** @type {Range} */
export const WHOLE_RUN = { from: 0, to: data.slices };

const NO_WEIGHT = { samples: 0, amount: 0, objects: 0, variance: 0 };

const IN_BYTES = { heading: "Size", format: formatBytes, unit: "byte" };

/** @type {View[]} */
export const VIEWS = [
    {
        ...IN_BYTES,
        name: "allocated",
        label: "Allocated",
        whole: "allocated",
        ranged: "allocated in the range",
    },
    {
        ...IN_BYTES,
        name: "live",
        label: "Live",
        whole: "live at the end",
        ranged: "allocated in the range and live at its end",
    },
    {
        ...IN_BYTES,
        name: "peak",
        label: "Peak",
        whole: "live at the peak",
        ranged: "allocated in the range and live at the run's peak",
    },
    {
        ...IN_BYTES,
        name: "promoted",
        label: "Promoted",
        whole: "promoted to the old heap",
        ranged: "allocated in the range and promoted",
    },
    {
        heading: "Time",
        format: formatTime,
        unit: "nanosecond",
        name: "cpu",
        label: "CPU",
        whole: "of CPU time",
        ranged: "of CPU time in the range",
    },
];

export function hasSamples() {
    return VIEWS.some(view => data.cells[view.name].length > 0);
}

/** @param {Range} range */
export function isWholeRun(range) {
    return range.from === WHOLE_RUN.from && range.to === WHOLE_RUN.to;
}

/** When a slice begins.
 * @param {number} slice */
export function sliceTime(slice) {
    return Math.min(slice * data.slice, data.duration);
}

/** @param {number} stack */
export function parentOf(stack) {
    return stack - data.stacks[2 * stack];
}

/** The innermost frame of a stack.
 * @param {number} stack */
export function frameOf(stack) {
    return frames[data.stacks[2 * stack + 1]];
}

/** @param {{file: string, line?: number}} place */
export function sourceOf({ file, line }) {
    return line ? `${file}:${line}` : file;
}

/** @param {Weight} weight
 * @param {Cell} cell */
function addCell(weight, cell) {
    weight.samples += cell[3];
    weight.amount += cell[4];
    weight.objects += cell[5];
    weight.variance += cell[6];
}

/** Adds up what a view holds of a range.
 * @param {View} view
 * @param {Range} range
 * @returns {Selection} */
export function select(view, range) {
    const total = { ...NO_WEIGHT };
    const own = new Float64Array(data.stacks.length / 2);
    /** @type {Map<Frame, Site>} */
    const sites = new Map();

    for (const cell of data.cells[view.name]) {
        const [stack, born, died, , amount] = cell;
        if (born < range.from || born >= range.to || died < range.to) {
            continue;
        }
        const frame = frameOf(stack);
        const site = sites.get(frame) || { frame, ...NO_WEIGHT };
        sites.set(frame, site);
        addCell(site, cell);
        addCell(total, cell);
        own[stack] += amount;
    }
    return { view, total, own, sites: [...sites.values()] };
}

/** The sites that hold the most over the run, with their live bytes as each slice begins.
 * @param {number} count
 * @returns {{frame: Frame, bytes: Float64Array}[]} */
export function largestHolders(count) {
    /** @type {Map<Frame, number>} */
    const held = new Map();
    for (const [stack, born, died, , amount] of data.cells.live) {
        const frame = frameOf(stack);
        held.set(frame, (held.get(frame) || 0) + amount * (died - born));
    }
    const largest = [...held].sort((a, b) => b[1] - a[1]).slice(0, count);

    return largest.map(([frame]) => {
        const bytes = new Float64Array(data.slices + 2);
        for (const [stack, born, died, , amount] of data.cells.live) {
            if (frameOf(stack) === frame) {
                bytes[born + 1] += amount;
                bytes[died + 1] -= amount;
            }
        }
        for (let slice = 1; slice <= data.slices; slice++) {
            bytes[slice] += bytes[slice - 1];
        }
        return { frame, bytes: bytes.subarray(0, data.slices + 1) };
    });
}

/** Adds up the pauses that began from one time up to another.
 * @param {number} from
 * @param {number} to */
export function sumPauses(from, to) {
    const sum = { count: 0, total: 0, longest: 0 };
    for (const [point, , count, total, longest] of data.pauses) {
        if (point * data.step >= from && point * data.step < to) {
            sum.count += count;
            sum.total += total;
            sum.longest = Math.max(sum.longest, longest);
        }
    }
    return sum;
}

/** The 95% interval of an amount, as weight_interval() has it.
 * @param {Weight} weight
 * @returns {[low: number, high: number]} */
export function interval({ amount, variance }) {
    const z = 1.959964;
    const shift = amount > 0 ? ((z * z) / 2) * (variance / amount) : 0;
    const half = Math.sqrt(z * z * variance + shift * shift);
    return [amount + shift - half, amount + shift + half];
}

/** Half the width of the interval, as a fraction of the amount.
 * @param {Weight} weight */
export function relativeError(weight) {
    const [low, high] = interval(weight);
    return weight.amount > 0 ? (high - low) / 2 / weight.amount : 0;
}
