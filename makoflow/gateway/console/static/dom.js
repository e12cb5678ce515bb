// Builds elements, and updates them in place. A string only ever becomes a text node.

const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit", "onclose"];

/** Flat, and without what a condition has left out. */
const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  // One by one, since a message may have more segments than a call may have arguments.
  for (const child of present(children)) element.append(child);
  return element;
}

/** `h("td.late", {colspan: 2}, "text")`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes `parent` show `children`, keeping the nodes that it has, and with them the focus, the selection
 * and what was typed, ticked or unfolded. A node with `data-key` only ever stands for that one thing.
 */
export function update(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  merge(parent, h("div", children));
  if (hadFocus && document.activeElement !== focused) {
    (focused.isConnected ? focused : parent.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function merge(parent, model) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    return old ? adopt(old, fresh) : fresh;
  });
  for (const stale of [...unused.values()].flat()) stale.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function adopt(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  merge(old, fresh);
  return old;
}
