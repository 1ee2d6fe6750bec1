/* The table of sites. */
import { byId, cssPercent, element } from "./dom.js";
import { formatChange, formatCount, formatError, formatRoughly, formatShare } from "./format.js";
import { plural } from "./format.js";
import { nameButton, sourceElement, sourceOf } from "./place.js";
import { interval, marginOf, relativeError } from "./profile.js";
import { change, state } from "./state.js";

/**
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {import("./profile.js").Site} Site
 * @typedef {import("./search.js").Search} Search
 *
 * @typedef {object} Column
 * @property {string} name its class in layout.css
 * @property {string} title
 * @property {(site: Site) => string | number} key
 */

const FIRST_ROWS = 25;

/** @type {Column[]} */
const COLUMNS = [
    { name: "function", title: "Function", key: site => site.frame.name },
    { name: "source", title: "Source", key: site => sourceOf(site.frame).replace(/.*\//, "") },
    { name: "amount", title: "Size", key: site => Math.abs(site.amount) },
    { name: "error", title: "Error (95%)", key: relativeError },
    { name: "share", title: "Share", key: site => Math.abs(site.amount) },
    { name: "objects", title: "Objects", key: site => Math.abs(site.objects) },
    { name: "samples", title: "Samples", key: site => site.samples },
];
const [FUNCTION, SOURCE, AMOUNT] = COLUMNS;

const collator = new Intl.Collator("en", { numeric: true });

/** @param {string | number} a
 * @param {string | number} b */
function compareKeys(a, b) {
    return typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
}

/** Text sorts upwards at first, and figures downwards. */
function currentOrder() {
    const column = COLUMNS.find(({ name }) => name === state.sort.replace("-", "")) || AMOUNT;
    const isText = column === FUNCTION || column === SOURCE;
    return { column, ascending: isText !== state.sort.startsWith("-") };
}

/** @param {Column} column */
function sortBy(column) {
    const reverses = column === currentOrder().column && !state.sort.startsWith("-");
    change({ sort: (reverses ? "-" : "") + column.name });
}

/** @param {Site} site */
function showCallers({ frame }) {
    change({ direction: "up", focus: frame.id, line: String(frame.line), zoom: "" });
    byId("flame").focus({ preventScroll: true });
    byId("stacks").scrollIntoView({ block: "nearest" });
}

/** @param {Site} site
 * @param {Selection} selection
 * @param {number} whole what shares are of */
function makeRow(site, { choice: { view, base } }, whole) {
    const { frame } = site;
    const [low, high] = interval(site).map(view.format);
    const signed = (/** @type {(amount: number) => string} */ format) =>
        (base ? formatChange(format) : format);
    const via = state.site === "innermost" ? "" : frame.hints[view.name === "cpu" ? 1 : 0];
    const name = element("span", "link",
        nameButton(frame, `site ${frame.id} ${frame.line}`, () => showCallers(site)),
        via ? element("span", "via cut", ` via ${via}`) : "");

    /** @type {[content: Node | string, tip?: string][]} in the order of COLUMNS */
    const contents = [
        [name],
        [sourceElement(frame)],
        [signed(view.format)(site.amount), plural(site.amount, view.unit)],
        base
            ? [`±${view.format(marginOf(site))}`]
            : [formatError(relativeError(site)), `${low} to ${high}`],
        [formatShare(Math.abs(site.amount), whole)],
        [view.name === "cpu" ? "" : signed(formatRoughly)(site.objects)],
        [formatCount(site.samples)],
    ];
    const row = element("tr", "", ...contents.map(([content, title = ""], i) =>
        Object.assign(element("td", COLUMNS[i].name, content), { title })));
    row.style.setProperty("--share", cssPercent(Math.abs(site.amount) / (whole || 1)));
    return row;
}

export class SiteTable {
    constructor() {
        this.limit = FIRST_ROWS;
        /** @type {() => void} */
        this.redraw = () => undefined;
        this.headings = COLUMNS.map(column => {
            const button = element("button", "", column.title);
            const cell = element("th", column.name, button);
            button.addEventListener("click", () => sortBy(column));
            byId("sites-head").append(cell);
            return { column, cell, button };
        });
        byId("sites-more").addEventListener("click", () => {
            const firstNew = this.limit;
            this.limit *= 4;
            this.redraw();
            byId("sites-body").querySelectorAll("button")[firstNew].focus();
        });
    }

    /** @param {Selection} selection
     * @param {Search} search */
    show(selection, search) {
        this.redraw = () => this.show(selection, search);
        const order = currentOrder();
        for (const { column, cell, button } of this.headings) {
            if (column === order.column) {
                cell.setAttribute("aria-sort", order.ascending ? "ascending" : "descending");
            } else {
                cell.removeAttribute("aria-sort");
            }
            if (column === AMOUNT) {
                const { base, view } = selection.choice;
                button.textContent = base ? "Change" : view.heading;
            }
        }

        const { key } = order.column;
        const sign = order.ascending ? 1 : -1;
        const whole = selection.sites.reduce((sum, site) => sum + Math.abs(site.amount), 0);
        const sites = selection.sites
            .filter(site => !search.text || search.frames.has(site.frame))
            .sort((a, b) => sign * compareKeys(key(a), key(b)) || b.amount - a.amount);
        const shown = sites.slice(0, this.limit);
        byId("sites-body").replaceChildren(...shown.map(site => makeRow(site, selection, whole)));
        byId("sites").hidden = sites.length === 0;
        byId("sites-more").hidden = shown.length === sites.length;

        const all = plural(selection.sites.length, "site");
        const count = search.text ? `${formatCount(sites.length)} of ${all} match` : all;
        const hint = sites.length > 0 ? " Pick a function to see its callers." : "";
        byId("sites-text").textContent = `${count}.${hint}`;
    }
}
