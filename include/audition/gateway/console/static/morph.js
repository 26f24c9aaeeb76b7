// Brings an element up to date in place. The nodes that stay keep what a person did to them: typed
// text, the focus, scroll positions, and open sections and popovers.

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const mark = (element) => element.getAttribute("id") ?? element.getAttribute("action");

/** Nodes that differ in this are different things, and nothing typed may pass between them. */
function identity(node) {
  if (!isElement(node)) return node.nodeName;
  const chosen = ["checkbox", "radio", "hidden"].includes(node.type) && node.getAttribute("value");
  return [node.nodeName, mark(node), node.getAttribute("name"), node.type, chosen].join(" ");
}

/** The ids and the forms' addresses within it, by which a row is known when rows have moved. */
const marksIn = (node) => (isElement(node) ? [...node.querySelectorAll("[id], [action]")].map(mark) : []);

/** For each fresh child, the shown one that it stands for, if there is one. */
function partners(shown, fresh) {
  const free = new Set(shown);
  const holders = new Map(shown.flatMap((node) => marksIn(node).map((each) => [each, node])));
  const take = (candidates, node) => {
    const wanted = identity(node);
    for (const each of candidates) if (free.has(each) && identity(each) === wanted) return free.delete(each) && each;
  };
  const byMarks = fresh.map((node) => take(marksIn(node).map((each) => holders.get(each)), node));
  return fresh.map((node, index) => byMarks[index] ?? take(free, node));
}

function copyAttributes(shown, fresh) {
  const isOurs = (name) => name !== "open";
  for (const name of shown.getAttributeNames().filter(isOurs)) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames().filter(isOurs)) {
    const value = fresh.getAttribute(name);
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

export function morph(shown, fresh) {
  if (shown === fresh) return;
  if (shown.nodeName !== fresh.nodeName || shown.nodeName === "TEMPLATE") return shown.replaceWith(fresh);
  if (shown.isEqualNode(fresh)) return;
  if (!isElement(shown)) return void (shown.nodeValue = fresh.nodeValue);
  copyAttributes(shown, fresh);
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  const kept = partners(before, after);
  const staying = new Set(kept);
  before.filter((node) => !staying.has(node)).forEach((node) => node.remove());
  after.forEach((node, index) => {
    const wanted = kept[index] ?? node;
    // Moving a node takes its focus, so the nodes that are in its way go, to come back behind it.
    if (!kept[index]) shown.insertBefore(node, shown.childNodes[index] ?? null);
    else if (wanted.contains(document.activeElement)) while (shown.childNodes[index] !== wanted) shown.append(shown.childNodes[index]);
    else if (shown.childNodes[index] !== wanted) shown.insertBefore(wanted, shown.childNodes[index]);
    morph(wanted, node);
  });
}
