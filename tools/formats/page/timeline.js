/* The chart of live memory, RSS and pauses over time. */
import { byId, cssPercent, element, hideTooltip, showTooltip } from "./dom.js";
import { formatBytes, formatTime, plural, timeUnit, trimZeros } from "./format.js";
import { withLine } from "./place.js";
import { PAUSE_KINDS, data, largestHolders, sumPauses } from "./profile.js";

/** @typedef {[time: number, value: number]} Point */

const SVG = "http://www.w3.org/2000/svg";
/** As many as theme.css has colours for. */
const COLOURED_SITES = 5;
/** RSS of more than this many times live memory would flatten that, and gets a lane of its own. */
const RSS_APART = 3;

/** The least of 1, 2 or 5 times a power of ten that is not below a value.
 * @param {number} value */
function roundUp(value) {
    const power = 10 ** Math.floor(Math.log10(value));
    return power * ([1, 2, 5].find(digit => digit * power >= value) || 10);
}

/** @param {string} label
 * @param {string} colour the name of a variable in theme.css
 * @param {"area" | "line"} shape */
function addLegend(label, colour, shape, line = 0) {
    const item = element("li", shape, withLine(label, line));
    item.title = label;
    item.style.setProperty("--colour", `var(--${colour})`);
    byId("legend").append(item);
}

/** One strip of the chart, with a scale of its own. */
class Lane {
    /** @param {string} id
     * @param {number} top the value at its upper edge */
    constructor(id, top) {
        this.top = top;
        this.element = byId(id);
        this.svg = document.createElementNS(SVG, "svg");
        this.svg.setAttribute("viewBox", "0 0 1000 1000");
        this.svg.setAttribute("preserveAspectRatio", "none");
        this.svg.setAttribute("aria-hidden", "true");
        this.element.append(this.svg);
        this.element.hidden = false;
    }

    /** @param {number} value
     * @param {string} label */
    addLevel(value, label) {
        const level = element("div", "level", element("span", "", trimZeros(label)));
        level.style.bottom = cssPercent(value / this.top);
        this.element.prepend(level);
    }

    /** @param {Point[]} points
     * @param {string} colour
     * @param {"area" | "line"} shape */
    addPath(points, colour, shape) {
        const corners = points.map(([time, value]) => {
            const x = 1000 * Math.min(time / data.duration, 1);
            return `${x.toFixed(1)},${(1000 - (1000 * value) / this.top).toFixed(1)}`;
        }).join(" ");
        const path = document.createElementNS(SVG, "path");
        path.setAttribute("class", shape);
        path.setAttribute("d", shape === "area" ? `M0,1000 ${corners} 1000,1000Z` : `M${corners}`);
        path.style.setProperty("--colour", `var(--${colour})`);
        this.svg.append(path);
    }
}

/** @param {number[]} values one for each step
 * @returns {Point[]} */
function overTime(values) {
    return values.map((value, point) => [(point + 1) * data.step, value]);
}

/** Stacks the largest sites inside the area of all live memory. They are known only where slices
 * meet; in between, they are joined by straight lines.
 * @param {Lane} lane */
function drawHolders(lane) {
    const holders = largestHolders(COLOURED_SITES);
    const below = data.live.map(() => 0);
    const layers = holders.map(({ bytes }) => data.live.map((total, point) => {
        const position = Math.min(((point + 1) * data.step) / data.slice, data.slices);
        const [before, after] = [bytes[Math.floor(position)], bytes[Math.ceil(position)]];
        below[point] += before + (after - before) * (position % 1);
        return Math.min(below[point], total);
    }));

    for (let i = layers.length - 1; i >= 0; i--) {
        lane.addPath(overTime(layers[i]), `site-${i}`, "area");
    }
    holders.forEach(({ frame }, i) => {
        addLegend(frame.name, `site-${i}`, "area", frame.line);
    });
    addLegend(holders.length > 0 ? "other sites" : "live", "site-rest", "area");
}

/** A low lane that is marked with its name and its highest value.
 * @param {string} name
 * @param {number} top
 * @param {(value: number) => string} format */
function lowLane(name, top, format) {
    const lane = new Lane(name.toLowerCase(), Math.max(top, 1));
    lane.addLevel(lane.top, format(top));
    lane.element.append(element("span", "lane-name", name));
    return lane;
}

function drawMemory() {
    const highestLive = Math.max(1024, ...data.live);
    const highestRss = Math.max(...data.rss);
    const rssApart = highestRss > RSS_APART * highestLive;
    const highest = Math.max(highestLive, rssApart ? 0 : highestRss);
    const unit = 1024 ** Math.floor(Math.log2(highest) / 10);
    const gap = unit * roundUp(highest / unit / 5);
    const lane = new Lane("memory", 1.04 * highest);
    for (let level = 0; level <= lane.top; level += gap) {
        lane.addLevel(level, formatBytes(level));
    }

    lane.addPath(overTime(data.live), "site-rest", "area");
    drawHolders(lane);
    const rss = overTime(data.rss).filter(([, bytes]) => bytes > 0);
    if (rss.length > 0) {
        (rssApart ? lowLane("RSS", highestRss, formatBytes) : lane).addPath(rss, "rss", "line");
        addLegend("RSS", "rss", "line");
    }
}

/** Draws the longest pause of each kind at each point. */
function drawPauses() {
    const lane = lowLane("pauses", sumPauses(0, Infinity).longest, formatTime);
    const width = data.duration / 500;
    PAUSE_KINDS.forEach((name, kind) => {
        const pauses = data.pauses.filter(entry => entry[1] === kind);
        /** @type {Point[]} */
        const outline = [];
        for (const [point, , , , duration] of pauses) {
            const left = Math.min(point * data.step, data.duration - width);
            const height = Math.max(duration, lane.top / 15);
            outline.push([left, 0], [left, height], [left + width, height], [left + width, 0]);
        }
        if (pauses.length > 0) {
            lane.addPath(outline, `pause-${name}`, "area");
            addLegend(`${name} pause`, `pause-${name}`, "area");
        }
    });
}

function drawTimeAxis() {
    const [name, unit] = timeUnit(data.duration);
    const gap = roundUp(data.duration / unit / 10);
    for (let i = 0; i * gap * unit <= 0.98 * data.duration; i++) {
        const tick = element("span", "", `${Number((i * gap).toPrecision(6))} ${name}`);
        tick.style.left = cssPercent((i * gap * unit) / data.duration);
        byId("time-axis").append(tick);
    }
}

/** @param {PointerEvent} event */
function describePoint(event) {
    const { left, width } = byId("brush").getBoundingClientRect();
    const fraction = Math.min(Math.max((event.clientX - left) / width, 0), 1);
    const time = fraction * data.duration;
    const point = Math.min(Math.floor(time / data.step), data.live.length - 1);
    const reach = Math.max((3 / width) * data.duration, data.step);
    const pauses = sumPauses(time - reach, time + reach);

    byId("cursor").hidden = false;
    byId("cursor").style.left = cssPercent(fraction);
    showTooltip(event, [
        formatTime(time),
        `${formatBytes(data.live[point])} live`,
        data.rss[point] > 0 ? `${formatBytes(data.rss[point])} RSS` : "",
        pauses.count > 0
            ? `${plural(pauses.count, "pause")}, longest ${formatTime(pauses.longest)}`
            : "",
    ]);
}

export function showTimeline() {
    for (const id of ["memory", "rss", "pauses", "time-axis", "legend"]) {
        byId(id).replaceChildren();
    }
    byId("rss").hidden = byId("pauses").hidden = true;
    byId("timeline-title").textContent =
        `Live memory${data.pauses.length > 0 ? " and pauses" : ""}`;
    drawMemory();
    if (data.pauses.length > 0) {
        drawPauses();
    }
    drawTimeAxis();
}

export function setUpTimeline() {
    byId("brush").addEventListener("pointermove", describePoint);
    byId("brush").addEventListener("pointerleave", () => {
        byId("cursor").hidden = true;
        hideTooltip();
    });
}
