/* The bar that chooses what the graph and the table show. */
import { RadioGroup, byId, element } from "./dom.js";
import { formatChange, formatError, plural } from "./format.js";
import { TAG_KINDS, VIEWS, data, isWholeRun, marginOf, rangeOf, relativeError } from "./profile.js";
import { tags } from "./profile.js";
import { change, endGesture, state, widenedZoom } from "./state.js";

/**
 * @typedef {import("./profile.js").Choice} Choice
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {import("./profile.js").TagKind} TagKind
 */

const ALL = { process: "All processes", thread: "All threads", type: "All types",
    label: "All labels" };
const SITES = [{ name: "", label: "Own sites" }, { name: "innermost", label: "Innermost" }];

/** The views that the trace has something for. The live view stays even if it is empty. */
function offeredViews() {
    const heap = data.cells.allocated.length > 0;
    const views = VIEWS.filter(({ name }) =>
        data.cells[name].length > 0 || (heap && (name === "live" || name === data.firstView)));
    return views.length > 0 ? views : VIEWS.filter(({ name }) => name === data.firstView);
}

/** The state, in terms of the present data.
 * @returns {Choice} */
export function currentChoice() {
    const views = offeredViews();
    const named = (/** @type {string} */ name) => views.find(view => view.name === name);
    return {
        view: named(state.view) || named(data.firstView) || views[0],
        range: rangeOf(state.range),
        base: state.base ? rangeOf(state.base) : undefined,
        innermost: state.site === "innermost",
        tags: TAG_KINDS.filter(kind => state[kind]).map(kind =>
            tags.find(tag => tag.kind === kind && tag.key === state[kind]) ||
                { kind, key: state[kind], text: state[kind], options: [], isOnAll: false }),
    };
}

export class Controls {
    constructor() {
        this.views = new RadioGroup("views", view => change({ view, ...widenedZoom() }));
        this.sites = new RadioGroup("site-rules", site =>
            change({ site, ...widenedZoom(), line: "" }));
        this.menus = TAG_KINDS.map(kind => {
            const menu = element("select", "");
            menu.id = `only-${kind}`;
            menu.setAttribute("aria-label", `Only one ${kind}`);
            menu.addEventListener("change", () => change({ [kind]: menu.value }));
            byId("menus").append(menu);
            return { kind, menu };
        });

        const input = this.input = /** @type {HTMLInputElement} */ (byId("search"));
        input.addEventListener("input", () => change({ search: input.value }, "search"));
        input.addEventListener("blur", endGesture);
        document.addEventListener("keydown", event => {
            if (event.key === "/" && event.target !== input) {
                input.focus({ preventScroll: input.getBoundingClientRect().top >= 0 });
                input.select();
                event.preventDefault();
            }
        });
    }

    /** @param {HTMLSelectElement} menu
     * @param {TagKind} kind
     * @param {Choice} choice */
    fillMenu(menu, kind, choice) {
        const chosen = choice.tags.filter(tag => tag.kind === kind);
        const offered = new Set([...tags.filter(tag => tag.kind === kind && !tag.isOnAll),
            ...chosen]);
        menu.hidden = offered.size === 0;
        // New options would close a menu that is open, and move what the reader is aiming at.
        const stale = [...menu.options].filter(option => option.value !== "");
        const isSame = stale.length === offered.size &&
            [...offered].every(tag => stale.some(option => option.value === tag.key));
        if (!isSame || menu.options.length === 0) {
            menu.replaceChildren(new Option(ALL[kind], ""),
                ...[...offered].map(tag => new Option(tag.text, tag.key)));
        }
        menu.value = state[kind];
        menu.classList.toggle("chosen", chosen.length > 0);
    }

    /** @param {Selection} selection */
    showTotal({ choice: { view, range, base }, total }) {
        const format = base ? formatChange(view.format) : view.format;
        const figure = element("strong", "", format(total.amount));
        figure.title = plural(total.amount, view.unit);
        const error = base ? `±${view.format(marginOf(total))}` : formatError(relativeError(total));
        const meaning = isWholeRun(range) && !base ? view.whole : view.ranged;
        byId("total").replaceChildren(figure, element("span", "quiet",
            ` ${error} ${meaning}${base ? ", against the baseline" : ""}`));
    }

    /** @param {Selection} selection */
    show(selection) {
        const { choice } = selection;
        this.views.show(offeredViews(), choice.view.name);
        this.sites.show(SITES, choice.innermost ? "innermost" : "");
        byId("site-rules").hidden = !data.ownSites;
        this.menus.forEach(({ kind, menu }) => this.fillMenu(menu, kind, choice));
        byId("menus").title = data.tagsLeftOut > 0
            ? `${plural(data.tagsLeftOut, "small one")} did not fit in the page.`
            : "";
        if (this.input.value !== state.search) {
            this.input.value = state.search;
        }
        this.showTotal(selection);
    }
}
