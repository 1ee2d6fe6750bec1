/* Joins the parts: a view, a range and a search decide what the graph and the table show. */
import { Brush } from "./brush.js";
import { byId, element, radioGroup } from "./dom.js";
import { Flame } from "./flame.js";
import { formatError, plural } from "./format.js";
import { VIEWS, data, hasSamples, isWholeRun, relativeError, select } from "./profile.js";
import { Search } from "./search.js";
import { SiteTable } from "./sites.js";
import { showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";

function setUpTheme() {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)");
    /** @param {boolean} dark */
    const apply = dark => {
        root.dataset.theme = dark ? "dark" : "light";
        byId("theme").textContent = dark ? "Light theme" : "Dark theme";
    };
    apply(system.matches);
    system.addEventListener("change", () => apply(system.matches));
    byId("theme").addEventListener("click", () => apply(root.dataset.theme !== "dark"));
}

/** @param {import("./profile.js").Selection} selection
 * @param {import("./profile.js").Range} range */
function showTotal({ view, total }, range) {
    const figure = element("strong", "", view.format(total.amount));
    figure.title = plural(total.amount, view.unit);
    const error = formatError(relativeError(total));
    const meaning = isWholeRun(range) ? view.whole : view.ranged;
    byId("total").replaceChildren(figure, element("span", "quiet", ` ${error} ${meaning}`));
}

/** The views that the trace has something for. An empty live view is news, so it stays. */
function offeredViews() {
    const heap = data.cells.allocated.length > 0;
    return VIEWS.filter(({ name }) =>
        data.cells[name].length > 0 || name === data.firstView || (heap && name === "live"));
}

function setUpViews() {
    const input = /** @type {HTMLInputElement} */ (byId("search"));
    const views = offeredViews();
    const first = views.findIndex(view => view.name === data.firstView);
    const brush = new Brush(() => update());
    let selection = select(views[first], brush.range);
    const flame = new Flame(selection, new Search(""));
    const table = new SiteTable(selection, new Search(""), name => flame.showCallersOf(name));

    function update(view = selection.view) {
        selection = select(view, brush.range);
        showTotal(selection, brush.range);
        flame.show(selection);
        table.show(selection, new Search(input.value));
    }

    radioGroup("views", views, update)[first].checked = true;
    input.addEventListener("input", () => {
        flame.mark(new Search(input.value));
        table.show(selection, new Search(input.value));
    });
    document.addEventListener("keydown", event => {
        if (event.key === "/" && event.target !== input) {
            input.focus();
            input.select();
            event.preventDefault();
        }
    });
    update();
}

setUpTheme();
showSummary();
if (hasSamples() || data.pauses.length > 0 || data.rss.some(bytes => bytes > 0)) {
    byId("explorer").hidden = false;
    showTimeline();
    setUpViews();
}
