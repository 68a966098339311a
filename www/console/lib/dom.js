// Describing elements, and making the document agree with a description.
//
// A string always becomes a text node and never markup, so users' text stays text.  An element
// that is described again is kept, and with it the focus, the selection and what has been typed.

const described = new WeakMap();

/**
 * Describes an element, as in h("a.button", { href }, "Next").  The properties may be left out.
 * They are attributes, except for these:
 *
 *   on...   an event handler
 *   key     tells the element from its siblings when their order changes
 *   value   of a form control.  It is set only when it differs from the last description, and
 *           undefined keeps that
 *   vars    custom properties for the style sheets, without their "--"
 *
 * A child is a description, a string, a number or a list of those.  null, undefined and false are
 * left out.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = children[0]?.constructor === Object && !("tag" in children[0]);
  const { key, ...props } = hasProps ? children.shift() : {};

  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, key, props, children };
}

// Names each child by its key, or else by its position, which counts those that are left out.
function flatten(child, position, named) {
  if (Array.isArray(child)) {
    child.forEach((item, index) => flatten(item, `${position}.${index}`, named));
  } else if (typeof child === "string" || typeof child === "number") {
    named.set(position, String(child));
  } else if (child) {
    named.set(`${child.tag} ${child.key === undefined ? position : `=${child.key}`}`, child);
  }
  return named;
}

function setProperty(element, name, value) {
  if (name === "vars") {
    for (const [variable, text] of Object.entries(value ?? {})) {
      element.style.setProperty(`--${variable}`, text);
    }
  } else if (name.startsWith("on")) {
    element[name] = value;
  } else if (name === "value") {
    element.value = value;
  } else if (value === null || value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : value);
  }
}

function update(node, description) {
  if (typeof description === "string") {
    if (node.data !== description) {
      node.data = description;
    }
    return;
  }

  const before = described.get(node)?.props ?? {};
  const props = { ...description.props, value: description.props.value ?? before.value };

  // The children come first, because a <select> takes only the value of one of its options.
  updateChildren(node, description.children);
  described.get(node).props = props;

  for (const name of Object.keys({ ...before, ...props })) {
    if (before[name] !== props[name]) {
      setProperty(node, name, props[name]);
    }
  }
}

function updateChildren(parent, children) {
  const wanted = flatten(children, "", new Map());
  const nodes = described.get(parent)?.nodes ?? new Map();

  described.set(parent, { nodes });

  for (const [name, node] of nodes) {
    if (!wanted.has(name)) {
      node.remove();
      nodes.delete(name);
    }
  }

  let next = parent.firstChild;

  for (const [name, child] of wanted) {
    if (!nodes.has(name)) {
      nodes.set(name, child.tag ? document.createElement(child.tag) : new Text());
    }

    const node = nodes.get(name);

    // Moving a node takes the focus from it.  So that one stays, and the others move past it.
    if (node === next || node.contains(document.activeElement)) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
    update(node, child);
  }
}

/** If the element with the focus is removed, the nearest part of the page that is left gets it. */
export function render(parent, description) {
  const focusedPath = [];

  for (let node = document.activeElement; parent.contains(node); node = node.parentElement) {
    focusedPath.push(node);
  }

  updateChildren(parent, description);

  if (focusedPath[0]?.isConnected === false) {
    const left = focusedPath.find((node) => node.isConnected);

    left.closest("[tabindex]")?.focus({ preventScroll: true });
  }
}
