// patch.js brings a part of the page up to date without disturbing its reader.
"use strict";

// patch makes old equal to fresh, and keeps the selection and the focus even in a row that moves.
function patch(old, fresh) {
  const selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const focused = document.activeElement;
  patchNode(old, fresh);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isCollapsed || !anchorNode.isConnected || !focusNode.isConnected) return;
  if (selection.anchorNode === anchorNode && selection.focusNode === focusNode) return;
  const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
  selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
}

function patchNode(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return patchText(old, fresh.data);
  if (old.dataset.src && old.dataset.src === fresh.dataset.src) return; // it has its content from another address
  patchAttributes(old, fresh);
  patchChildren(old, fresh);
}

// patchText replaces only the middle that differs, since a selection does not survive in text that is replaced.
function patchText(node, text) {
  const shorter = Math.min(node.length, text.length);
  let head = 0;
  while (head < shorter && node.data[head] === text[head]) head++;
  let tail = 0;
  while (head + tail < shorter && node.data.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, node.length - head - tail, text.slice(head, text.length - tail));
}

function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    const isReadersChoice = name === "open";
    if (!fresh.hasAttribute(name) && !isReadersChoice) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// A node is paired with the old one that has its data-key or id, or else with the next of its kind.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.id}`;

function patchChildren(old, fresh) {
  const unpaired = Map.groupBy(old.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const twin = unpaired.get(identity(child))?.shift();
    if (twin) patchNode(twin, child);
    return twin ?? child;
  });
  for (const gone of [...unpaired.values()].flat()) gone.remove();
  children.forEach((child, i) => {
    if (old.childNodes[i] !== child) old.insertBefore(child, old.childNodes[i] ?? null);
  });
}
