// The directory tree of a link graph, and the part of it that is visible. graph.js renders it.
"use strict";

const graphTree = (() => {
  const MAX_INITIAL_NODES = 150; // Directories start expanded while the node count stays within this limit.
  const MAX_NODES = 300; // Above this limit, the directories expanded first are collapsed.
  const MAX_CHILDREN = 60; // A directory with more children is split into ranges.
  const MAX_RANGES = 25;
  const EDGES_PER_NODE = 3; // In a dense graph, only each node's heaviest edges are drawn.
  // By status class: the hundreds digit of a status, or 0 without one.
  const STATUS_COLOURS = ["#98a2b0", "#56b4e9", "#2a9d78", "#3b7dd8", "#ee9b1c", "#c2284a"];
  const getStatusClass = (status) => (status >= 100 && status < 600 ? Math.floor(status / 100) : 0);
  const countBrokenPages = (item) => item.classes[4] + item.classes[5];

  function decodeUrl(url) {
    try {
      return decodeURI(url);
    } catch {
      return url;
    }
  }

  const shortenUrl = (url) => decodeUrl(url).replace(/^https?:\/\//, "");

  // Build the tree of hosts, directories and pages. A leaf's `page` is its index in `nodes`.
  function buildTree(nodes) {
    const root = { label: "", path: "", childrenByLabel: new Map(), children: [] };
    const leaves = nodes.map((node, page) => {
      const [, path, query] = shortenUrl(node.name).match(/^([^?]*)(.*)$/s);
      const segments = path.split(/(?<=\/)/).concat(query || []);
      const last = segments.at(-1);
      let directory = root;
      for (const label of last.endsWith("/") ? segments : segments.slice(0, -1)) {
        if (!directory.childrenByLabel.has(label)) {
          const child = { label, path: directory.path + label, childrenByLabel: new Map(), children: [] };
          directory.childrenByLabel.set(label, child);
          directory.children.push(child);
        }
        directory = directory.childrenByLabel.get(label);
      }
      const leaf = { label: (node.group < 300 && node.title) || last, key: last, page, path: path + query };
      directory.children.push(leaf);
      return leaf;
    });
    const compareKeys = new Intl.Collator(undefined, { numeric: true }).compare;
    const getSortKey = (item) => item.key ?? item.label;

    function finalizeItem(item, parent) {
      if (item.children?.length === 1 && parent) {
        const [only] = item.children;
        if (only.children) only.label = item.label + only.label;
        else if (only.label === only.key && only.label !== item.label) only.label = item.label + only.label;
        return finalizeItem(only, parent);
      }
      Object.assign(item, { parent, classes: STATUS_COLOURS.map(() => 0), pages: 1 });
      if (!item.children) {
        item.classes[getStatusClass(nodes[item.page].group)] = 1;
        return Object.assign(item, { rank: nodes[item.page].pagerank });
      }
      const all = item.children;
      if (all.length > (parent ? MAX_CHILDREN : MAX_INITIAL_NODES)) {
        all.sort((a, b) => compareKeys(getSortKey(a), getSortKey(b)));
        const size = Math.max(MAX_CHILDREN / 2, Math.ceil(all.length / MAX_RANGES));
        item.children = d3.range(0, all.length, size).map((start) => {
          const children = all.slice(start, start + size);
          const [first, last] = [children[0], children.at(-1)].map((child) => getSortKey(child).replace(/\.\w+$/, ""));
          const range = `${first}…${last.replace(/^\?.*=/, "")}`;
          return { label: range, range, path: item.path, children };
        });
      }
      item.children = item.children.map((child) => finalizeItem(child, item));
      item.classes = item.classes.map((_, index) => d3.sum(item.children, (child) => child.classes[index]));
      return Object.assign(item, { pages: d3.sum(item.classes), rank: d3.sum(item.children, (c) => c.rank) });
    }
    return { root: finalizeItem(root, null), leaves };
  }

  const getAncestors = (item) => (item.parent ? [...getAncestors(item.parent), item.parent] : []);

  // Tracks the expanded directories, which determine the visible nodes and edges.
  class TreeView {
    constructor(data) {
      Object.assign(this, buildTree(data.nodes), { data });
      const domains = new Set(data.nodes.map((node) => shortenUrl(node.name).match(/^[^./]+(\.[^/]*\.[a-z]+)(\/|$)/)?.[1]));
      // If all hosts are subdomains of one domain, their labels omit it.
      this.commonDomain = (domains.size === 1 && [...domains][0]) || "";
      this.reset();
    }

    reset() {
      this.expanded = new Set([this.root]);
      let level = this.root.children;
      let size = level.length;
      // Expand whole levels only, so that sibling directories are displayed consistently.
      while ((level = level.filter((item) => item.children)).length) {
        size += d3.sum(level, (directory) => directory.children.length - 1);
        if (size > MAX_INITIAL_NODES) break;
        level.forEach((directory) => this.expanded.add(directory));
        level = level.flatMap((directory) => directory.children);
      }
    }

    // Return a label that identifies `item`: its title, or its path without the part that all nodes share.
    getLabel(item, maxLength = Infinity) {
      const node = this.data.nodes[item.page];
      if (node?.title && node.group < 300) return node.title;
      const [top, sibling] = this.root.children;
      const path = item.path + (item.range ?? "");
      let label = sibling || !top.children ? path.replace(this.commonDomain, "") : path.slice(top.path.length);
      // A long path loses its leading segments, since the last ones are the most specific.
      while (label.length > maxLength && /\/./.test(label)) label = label.replace(/^[^/]*\//, "");
      return label || item.label;
    }

    getVisibleItems(item = this.root) {
      return this.expanded.has(item) ? item.children.flatMap((child) => this.getVisibleItems(child)) : [item];
    }

    open(directory) {
      const required = [...getAncestors(directory), directory];
      required.forEach((ancestor) => this.expanded.add(ancestor));
      for (const other of this.expanded) {
        if (this.getVisibleItems().length <= MAX_NODES) break;
        if (!required.includes(other)) this.close(other);
      }
    }

    close(directory) {
      if (this.expanded.delete(directory)) directory.children.forEach((child) => this.close(child));
    }

    aggregateEdges(items) {
      const { starts, targets, weights } = this.data;
      const size = items.length;
      const owners = new Int32Array(this.leaves.length);
      const assignOwner = (item, owner) =>
        item.children ? item.children.forEach((child) => assignOwner(child, owner)) : (owners[item.page] = owner);
      items.forEach(assignOwner);
      const sums = new Float64Array(size * size);
      owners.forEach((a, page) => {
        for (let edge = starts[page]; edge < starts[page + 1]; edge++) {
          const b = owners[targets[edge]];
          if (a !== b) sums[Math.min(a, b) * size + Math.max(a, b)] += weights[edge];
        }
      });
      let pairs = d3.range(sums.length).filter((pair) => sums[pair]);
      const getEndpoints = (pair) => [Math.floor(pair / size), pair % size];
      this.isPruned = pairs.length > Math.max(MAX_NODES, size * EDGES_PER_NODE);
      if (this.isPruned) {
        const drawn = new Int32Array(size);
        pairs = d3.sort(pairs, (pair) => -sums[pair]).filter((pair) => {
          const isKept = getEndpoints(pair).some((end) => drawn[end] < EDGES_PER_NODE - 1);
          if (isKept) getEndpoints(pair).forEach((end) => drawn[end]++);
          return isKept;
        });
      }
      return pairs.map((pair) => {
        const [source, target] = getEndpoints(pair).map((end) => items[end]);
        return { source, target, weight: sums[pair] };
      });
    }

    getNeighbors(page) {
      const { starts, targets } = this.data;
      const inbound = [];
      for (let edge = -1; (edge = targets.indexOf(page, edge + 1)) >= 0; )
        inbound.push(d3.bisectRight(starts, edge) - 1);
      return [inbound, targets.slice(starts[page], starts[page + 1])];
    }
  }

  const listPages = (item) => (item.children ? item.children.flatMap(listPages) : [item.page]);

  return { STATUS_COLOURS, TreeView, countBrokenPages, decodeUrl, getAncestors, getStatusClass, listPages, shortenUrl };
})();
