// drawGraph(element, data, {pageLink}) renders the output of picture_data(). It requires d3, tree.js and graph.css.
// The optional pageLink(url) returns the URL of a page's details. Crawled text is never inserted as HTML.
"use strict";

const drawGraph = (() => {
  const { STATUS_COLOURS, TreeView, countBrokenPages, decodeUrl, getAncestors, getStatusClass, listPages, shortenUrl } =
    graphTree;
  const MAX_LIST_ITEMS = 30;
  const MAX_LABEL_LENGTH = 24;
  const MAX_HUBS = 8; // The nodes with a PageRank well above the mean, whose labels take precedence.
  const MIN_BROKEN_SHARE = 0.08; // A ring's slice of broken pages is at least this part of it.
  const formatNumber = d3.format(",");
  let messages;

  function formatText(name, values = {}) {
    const formatValue = (value) => (typeof value === "number" ? formatNumber(value) : value);
    return messages[name].replace(/\{(\w+)\}/g, (_, key) => formatValue(values[key]));
  }

  // The force layout, with zoom and drag.
  class GraphCanvas {
    constructor(svg, view, { selectItem, activateItem }) {
      Object.assign(this, { svg, view, selectItem, activateItem, items: [], scale: 1, autoFit: true });
      const scene = svg.append("g");
      [this.lineLayer, this.nodeLayer, this.labelLayer] = [0, 1, 2].map(() => scene.append("g"));
      this.labelLayer.attr("class", "graph-labels").attr("aria-hidden", true);
      this.zoom = d3.zoom().scaleExtent([0.05, 12]).on("zoom", ({ transform, sourceEvent }) => {
        if (sourceEvent) this.autoFit = false;
        this.scale = transform.k;
        scene.attr("transform", transform);
        this.layoutLabels();
      });
      svg.call(this.zoom).on("dblclick.zoom", null);
      this.simulation = d3.forceSimulation().alphaDecay(0.05).alphaMin(0.01).on("tick", () => this.updatePositions())
        .on("end", () => svg.attr("aria-busy", false))
        .force("charge", d3.forceManyBody().strength((item) => -140 - 10 * item.radius))
        .force("collide", d3.forceCollide((item) => item.radius + (item.children ? 18 + 1.5 * item.text.length : 8)));
    }

    renderGraph(items, lines) {
      const maxPages = d3.max(items, (item) => item.pages);
      const maxRank = d3.max(items, (item) => (item.children ? 0 : item.rank));
      const radiusRange = Math.min(18, 80 / Math.sqrt(items.length)); // Shrinks with the node count, to fit labels.
      const previousItems = new Set(this.items);
      items.forEach((item, index) => {
        item.radius = item.children
          ? 9 + radiusRange * Math.sqrt(item.pages / maxPages)
          : Math.max(countBrokenPages(item) ? 9 : 0, 4 + 10 * Math.sqrt(item.rank / maxRank));
        item.text = truncateLabel(this.view.getLabel(item, MAX_LABEL_LENGTH));
        const origin = !previousItems.has(item) && getAncestors(item).find((directory) => previousItems.has(directory));
        if (origin) [item.x, item.y] = [origin.x + 20 * Math.cos(index), origin.y + 20 * Math.sin(index)];
      });
      const hubCandidates = items.filter((item) => item.rank > 1.5 / items.length);
      const hubs = (this.hubs = new Set(d3.sort(hubCandidates, (item) => -item.rank).slice(0, MAX_HUBS)));
      // In the order in which labels are placed.
      this.items = d3.sort(items, (item) => !hubs.has(item), (item) => !countBrokenPages(item), (item) => -item.radius);
      this.lines = this.lineLayer.selectAll("line").data(lines).join("line")
        .attr("stroke-width", (line) => Math.min(4, 1 + Math.log10(line.weight) / 1.5));
      this.nodes = this.nodeLayer.text("").selectAll("g").data(this.items).join("g")
        .call((nodes) => this.renderNodes(nodes));
      this.labels = this.labelLayer.selectAll("text").data(this.items).join("text").text((item) => item.text)
        .classed("hub", (item) => hubs.has(item));
      const getLinkDistance = (line) => 40 + line.source.radius + line.target.radius;
      // The layout takes the shape of the viewport, so that it is scaled down as little as possible.
      const { width, height } = this.svg.node().getBoundingClientRect();
      const aspectRatio = width && height ? Math.min(width / height, 2.5) : 1;
      this.simulation.force("link", null).nodes(this.items)
        .force("x", d3.forceX().strength(0.08 / aspectRatio)).force("y", d3.forceY().strength(0.08 * aspectRatio))
        .force("link", d3.forceLink(lines).distance(getLinkDistance));
      this.svg.attr("aria-busy", true);
      this.autoFit = true;
      this.simulation.alpha(1).tick(45).restart();
      this.updatePositions();
    }

    renderNodes(nodes) {
      const getSliceSizes = ({ classes, pages }) =>
        classes.map((count, index) => (count && index >= 4 ? Math.max(count, pages * MIN_BROKEN_SHARE) : count));
      const getSlices = (item) => d3.pie().sort(null)(getSliceSizes(item))
        .filter((slice) => slice.value).map((slice) => ({ ...slice, radius: item.radius }));
      nodes.attr("class", (item) => `graph-node ${item.children ? "folder" : "page"}`)
        .classed("broken", countBrokenPages).attr("tabindex", 0).attr("role", "button")
        .on("click", (_, item) => this.selectItem(item))
        .on("dblclick", (_, item) => this.activateItem(item))
        .on("keydown", (event, item) => {
          if (event.key !== "Enter" && event.key !== " ") return;
          event.preventDefault();
          (event.key === "Enter" ? this.activateItem : this.selectItem)(item);
        })
        .call(d3.drag().on("drag", ({ x, y }, item) => {
          Object.assign(item, { fx: x, fy: y });
          this.autoFit = false;
          this.simulation.alpha(0.1).restart();
        }));
      nodes.append("title")
        .text((item) => (item.children ? `${this.view.getLabel(item)} (${formatNumber(item.pages)})` : item.label));
      nodes.append("circle").attr("r", (item) => item.radius)
        .attr("fill", (item) => (item.children ? "#fff" : STATUS_COLOURS[item.classes.indexOf(1)]));
      nodes.filter((item) => item.children).selectAll("path").data(getSlices).join("path")
        .attr("d", d3.arc().innerRadius((slice) => slice.radius * 0.55).outerRadius((slice) => slice.radius))
        .attr("fill", (slice) => STATUS_COLOURS[slice.index]);
      this.badges = nodes.filter(countBrokenPages).append("g").attr("class", "graph-badge");
      const getBadgeText = (item) => (item.children ? d3.format(".2~s")(countBrokenPages(item)) : "!");
      const getBadgeWidth = (item) => 7 + 7 * getBadgeText(item).length;
      this.badges.append("rect").attr("width", getBadgeWidth).attr("height", 14).attr("rx", 7).attr("y", -7)
        .attr("x", (item) => -getBadgeWidth(item) / 2);
      this.badges.append("text").text(getBadgeText);
    }

    highlightItem(selected) {
      this.selected = selected;
      this.nodes.classed("chosen", (item) => item === selected);
      this.lines.classed("near", (line) => line.source === selected || line.target === selected);
      this.layoutLabels();
    }

    updatePositions() {
      this.nodes.attr("transform", (item) => `translate(${item.x},${item.y})`);
      this.lines.attr("x1", (line) => line.source.x).attr("y1", (line) => line.source.y)
        .attr("x2", (line) => line.target.x).attr("y2", (line) => line.target.y);
      if (this.autoFit) this.fitToViewport();
      else this.layoutLabels();
    }

    fitToViewport() {
      const { width, height } = this.svg.node().getBoundingClientRect();
      if (!this.items.length || !width || !height) return;
      const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => d3.extent(this.items, (item) => item[axis]));
      const innerWidth = Math.max(0.8 * width, width - 150); // Leaves room for the outermost labels.
      const scale = Math.min(1.6, innerWidth / (right - left + 40), (0.92 * height) / (bottom - top + 90));
      const centred = d3.zoomIdentity.translate(width / 2, height / 2).scale(scale);
      this.svg.call(this.zoom.transform, centred.translate(-(left + right) / 2, -(top + bottom) / 2));
    }

    // Labels and badges have a constant screen size. A label goes below its node, or else above it, or is hidden.
    layoutLabels() {
      if (!this.labels) return;
      const em = 12 / this.scale;
      const labelBoxes = new Map();
      const getBadgeOffset = (item) => 0.7 * item.radius + 0.2 * em;
      const occupiedBoxes = this.items.filter(countBrokenPages)
        .map((item) => ({ x: item.x + getBadgeOffset(item), y: item.y - getBadgeOffset(item), halfWidth: 0.6 * em }));
      const overlaps = (box) => (other) =>
        Math.abs(other.x - box.x) < other.halfWidth + box.halfWidth && Math.abs(other.y - box.y) < 1.2 * em;
      const isFree = (box) => !occupiedBoxes.some(overlaps(box));
      for (const item of new Set([this.selected, ...this.items].filter(Boolean))) {
        const halfWidth = (item.text.length + item.text.replace(/[^\u1100-\uffff]/g, "").length + 1) * 0.3 * em;
        const boxes = [1, -1].map((side) => ({ x: item.x, y: item.y + side * (item.radius + 0.7 * em), halfWidth }));
        const isRequired = item === this.selected || this.hubs.has(item);
        const box = boxes.find(isFree) ?? (isRequired && boxes.find((each) => ![...labelBoxes.values()].some(overlaps(each))));
        if (!box) continue;
        labelBoxes.set(item, box);
        occupiedBoxes.push(box);
      }
      this.labelLayer.attr("font-size", em);
      this.labels.attr("display", (item) => (labelBoxes.has(item) ? null : "none"))
        .filter((item) => labelBoxes.has(item))
        .attr("x", (item) => labelBoxes.get(item).x).attr("y", (item) => labelBoxes.get(item).y);
      this.badges.attr("transform", (item) => `translate(${getBadgeOffset(item)},${-getBadgeOffset(item)}) scale(${em / 12})`);
    }
  }

  function truncateLabel(label) {
    const characters = [...label];
    return characters.length > MAX_LABEL_LENGTH ? `${characters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…` : label;
  }

  // The side panel, which shows the selected node or the search results.
  class DetailsPanel {
    constructor(panel, view, actions) {
      Object.assign(this, { panel, view, nodes: view.data.nodes }, actions);
    }

    resetPanel(heading, note) {
      this.panel.text("").append("h2").text(heading);
      this.panel.append("p").text(note);
    }

    addProperties(rows) {
      const list = this.panel.append("dl");
      for (const [name, value] of rows.filter(([, value]) => value != null)) {
        list.append("dt").text(formatText(name));
        list.append("dd").text(value);
      }
    }

    addButton(label, action) {
      this.panel.append("button").attr("type", "button").text(label).on("click", action);
    }

    addPageList(name, pages, limit = MAX_LIST_ITEMS) {
      if (!pages.length) return;
      this.panel.append("h3").text(`${formatText(name)} (${formatNumber(pages.length)})`);
      const remainingPages = d3.sort(pages, (page) => -this.nodes[page].pagerank);
      const list = this.panel.append("ul");
      const moreButton = this.panel.append("button").attr("type", "button").text(formatText("more"));
      const appendPages = (count) => {
        list.selectAll().data(remainingPages.splice(0, count)).join("li").append("button").attr("type", "button")
          .text((page) => shortenUrl(this.nodes[page].name)).on("click", (_, page) => this.revealPage(page));
        if (!remainingPages.length) moreButton.remove();
      };
      moreButton.on("click", () => appendPages(MAX_LIST_ITEMS));
      appendPages(limit);
    }

    addBrokenPages(item, limit) {
      this.addPageList("broken", listPages(item).filter((page) => getStatusClass(this.nodes[page].group) >= 4), limit);
    }

    showOverview() {
      const { nodes, targets } = this.view.data;
      if (!nodes.length) return this.resetPanel(formatText("empty"), formatText("empty_note"));
      const hints = ["hint"];
      if (this.view.getVisibleItems().some((item) => item.children)) hints.push("directory_hint");
      if (countBrokenPages(this.view.root)) hints.push("broken_hint");
      if (this.view.isPruned) hints.push("pruned_hint");
      const heading = formatText("size", { nodes: nodes.length, links: targets.length });
      this.resetPanel(heading, hints.map((name) => formatText(name)).join(" "));
      this.addBrokenPages(this.view.root, 5);
      this.addPageList("by_rank", d3.range(nodes.length));
    }

    showSearchResults(text) {
      const query = text.toLowerCase();
      this.texts ??= this.nodes.map((node) => `${node.name} ${decodeUrl(node.name)} ${node.title ?? ""}`.toLowerCase());
      const pages = d3.range(this.nodes.length).filter((page) => this.texts[page].includes(query));
      this.resetPanel(formatText("found", { count: pages.length }), formatText("found_note"));
      this.addPageList("pages", pages);
    }

    showItem(item) {
      const node = this.nodes[item.page];
      this.resetPanel(item.label, node ? decodeUrl(node.name) : item.path);
      if (!node) this.addButton(formatText("expand"), () => this.open(item));
      if (item.parent.parent)
        this.addButton(formatText("close", { name: truncateLabel(item.parent.label) }), () => this.close(item.parent));
      if (!node) {
        this.addProperties(item.classes.map((count, index) => [`class_${index}`, count ? formatNumber(count) : null]));
        return this.addBrokenPages(item);
      }
      this.addProperties([
        ["status", node.group || formatText("class_0")], ["depth", node.depth], ["count", formatNumber(node.count)],
        ["in_degree", formatNumber(node.in_degree)], ["out_degree", formatNumber(node.out_degree)],
        ["pagerank", node.pagerank.toPrecision(3)],
      ]);
      if (this.pageLink) this.panel.append("a").attr("href", this.pageLink(node.name)).text(formatText("details"));
      const [inbound, out] = this.view.getNeighbors(item.page);
      this.addPageList("linked_from", inbound);
      this.addPageList("links_to", out);
    }
  }

  return (element, data, { pageLink } = {}) => {
    // The console sets its user's language, and an exported file follows the browser.
    messages = data.messages[(document.documentElement.lang || navigator.language).slice(0, 2)] ?? data.messages.en;
    const view = new TreeView(data);
    const frame = d3.select(element).text("").append("div").attr("class", "graph");
    const bar = frame.append("div").attr("class", "graph-bar");
    const panel = frame.append("aside").attr("class", "graph-details").attr("aria-live", "polite").attr("tabindex", -1);
    const svg = frame.append("svg").attr("class", "graph-canvas").attr("aria-label", formatText("title"));

    function selectItem(item) {
      canvas.highlightItem(item);
      if (item) details.showItem(item);
      else details.showOverview();
    }

    function redraw(selected) {
      const items = view.getVisibleItems();
      const focused = element.contains(document.activeElement) && document.activeElement;
      canvas.renderGraph(items, view.aggregateEdges(items));
      selectItem(selected);
      if (focused && !focused.isConnected) panel.node().focus();
    }

    const actions = {
      pageLink,
      open: (directory) => (view.open(directory), redraw(d3.greatest(directory.children, (child) => child.rank))),
      close: (directory) => (view.close(directory), redraw(directory)),
      revealPage: (page) => (view.open(view.leaves[page].parent), redraw(view.leaves[page])),
    };
    const activateItem = (item) => (item.children ? actions.open : selectItem)(item);
    const canvas = new GraphCanvas(svg, view, { selectItem, activateItem });
    const details = new DetailsPanel(panel, view, actions);

    bar.append("input").attr("type", "search")
      .attr("placeholder", formatText("find_hint")).attr("aria-label", formatText("find"))
      .on("input", ({ target: { value } }) => (value.trim() ? details.showSearchResults(value.trim()) : selectItem(null)))
      .on("keydown", ({ key }) => key === "Enter" && panel.select("li button").dispatch("click"));
    const zoomBy = (factor) => () => ((canvas.autoFit = false), svg.call(canvas.zoom.scaleBy, factor));
    for (const [name, action, symbol] of [
      ["zoom_in", zoomBy(1.5), "+"], ["zoom_out", zoomBy(1 / 1.5), "−"], ["fit", () => canvas.fitToViewport()],
      ["reset", () => (view.reset(), redraw(null))],
    ]) {
      bar.append("button").attr("type", "button").attr("aria-label", formatText(name))
        .text(symbol ?? formatText(name)).on("click", action);
    }
    const legend = bar.append("ul").attr("class", "graph-legend").attr("aria-label", formatText("legend"));
    STATUS_COLOURS.forEach((colour, index) => {
      if (!view.root.classes[index]) return;
      const entry = legend.append("li");
      entry.append("i").style("background", colour);
      entry.append("span").text(`${formatText(`class_${index}`)} (${formatNumber(view.root.classes[index])})`);
    });
    redraw(null);
  };
})();
