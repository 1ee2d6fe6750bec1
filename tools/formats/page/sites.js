/* The table of sites. */
import { byId, cssPercent, element } from "./dom.js";
import { formatCount, formatError, formatRoughly, formatShare, plural } from "./format.js";
import { interval, relativeError, sourceOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {import("./profile.js").Site} Site
 * @typedef {import("./search.js").Search} Search
 *
 * @typedef {object} Column
 * @property {string} name its class in layout.css
 * @property {string} title
 * @property {(site: Site) => string | number} key text sorts upwards at first, figures downwards
 */

const FIRST_ROWS = 25;

/** With only the last folder, so that a long path does not push the file out of sight.
 * @param {Site} site */
function shortSource(site) {
    return sourceOf(site.frame).split("/").slice(-2).join("/");
}

/** @type {Column[]} */
const COLUMNS = [
    { name: "function", title: "Function", key: site => site.frame.name },
    { name: "source", title: "Source", key: shortSource },
    { name: "amount", title: "Size", key: site => site.amount },
    { name: "error", title: "Error (95%)", key: relativeError },
    { name: "share", title: "Share", key: site => site.amount },
    { name: "objects", title: "Objects", key: site => site.objects },
    { name: "samples", title: "Samples", key: site => site.samples },
];
const [FUNCTION, SOURCE, AMOUNT] = COLUMNS;

const collator = new Intl.Collator("en", { numeric: true });

/** @param {string | number} a
 * @param {string | number} b */
function compareKeys(a, b) {
    return typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
}

export class SiteTable {
    /** @param {Selection} selection
     * @param {Search} search
     * @param {(name: string) => void} onPick is given the function of a site */
    constructor(selection, search, onPick) {
        this.selection = selection;
        this.search = search;
        this.onPick = onPick;
        this.sortedBy = AMOUNT;
        this.ascending = false;
        this.limit = FIRST_ROWS;

        this.headings = COLUMNS.map(column => {
            const button = element("button", "", column.title);
            const cell = element("th", column.name, button);
            button.addEventListener("click", () => this.sortBy(column));
            byId("sites-head").append(cell);
            return { column, cell, button };
        });
        byId("sites-more").addEventListener("click", () => this.showMore());
    }

    /** @param {Selection} selection
     * @param {Search} search */
    show(selection, search) {
        this.selection = selection;
        this.search = search;
        this.limit = FIRST_ROWS;
        this.draw();
    }

    showMore() {
        const firstNew = this.limit;
        this.limit *= 4;
        this.draw();
        byId("sites-body").querySelectorAll("button")[firstNew].focus();
    }

    /** @param {Column} column */
    sortBy(column) {
        const isText = column === FUNCTION || column === SOURCE;
        this.ascending = column === this.sortedBy ? !this.ascending : isText;
        this.sortedBy = column;
        this.draw();
    }

    /** @param {Site} site */
    makeRow(site) {
        const { view, total } = this.selection;
        const [low, high] = interval(site).map(view.format);
        const button = element("button", "", site.frame.name);
        button.addEventListener("click", () => this.onPick(site.frame.name));

        const via = site.frame.hints[view.name === "cpu" ? 1 : 0];

        /** @type {[content: Node | string, tip?: string][]} in the order of COLUMNS */
        const contents = [
            [button, site.frame.name],
            [shortSource(site), sourceOf(site.frame)],
            [view.format(site.amount), plural(site.amount, view.unit)],
            [formatError(relativeError(site)), `${low} to ${high}`],
            [formatShare(site.amount, total.amount)],
            [view.name === "cpu" ? "" : formatRoughly(site.objects)],
            [formatCount(site.samples)],
        ];
        const row = element("tr", "", ...contents.map(([content, title = ""], i) =>
            Object.assign(element("td", COLUMNS[i].name, content), { title })));
        if (via) {
            row.cells[0].append(element("span", "via", ` via ${via}`));
        }
        row.style.setProperty("--share", cssPercent(site.amount / total.amount));
        return row;
    }

    draw() {
        for (const { column, cell, button } of this.headings) {
            if (column === this.sortedBy) {
                cell.setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
            } else {
                cell.removeAttribute("aria-sort");
            }
            if (column === AMOUNT) {
                button.textContent = this.selection.view.heading;
            }
        }

        const { key } = this.sortedBy;
        const sign = this.ascending ? 1 : -1;
        const sites = this.selection.sites
            .filter(site => this.search.matches(site.frame))
            .sort((a, b) => sign * compareKeys(key(a), key(b)) || b.amount - a.amount);
        const shown = sites.slice(0, this.limit);
        byId("sites-body").replaceChildren(...shown.map(site => this.makeRow(site)));
        byId("sites").hidden = sites.length === 0;
        byId("sites-more").hidden = shown.length === sites.length;

        const all = plural(this.selection.sites.length, "site");
        const count = this.search.text ? `${formatCount(sites.length)} of ${all} match` : all;
        const hint = sites.length > 0 ? " Pick a function to see its callers." : "";
        byId("sites-text").textContent = `${count}.${hint}`;
    }
}
