// Creates DOM elements. Strings become text nodes, never markup.

// Omits falsy children other than 0, so a child can be `condition && element`.
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function initializeElement(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

const createElementFactory =
  (namespace) =>
  (selector, ...rest) => {
    const [name, ...classes] = selector.split(".");
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return initializeElement(document.createElementNS(namespace, name), classes, attributes, rest);
  };

// Hyperscript: el("a.chip", { href }, "text", child). The attributes are optional.
export const el = createElementFactory("http://www.w3.org/1999/xhtml");
export const svg = createElementFactory("http://www.w3.org/2000/svg");

const isTextInputOrModified = (event) =>
  event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey;

// Until `signal` is aborted, calls handlers[lowercase key] for a key that is pressed outside text
// inputs and dialogs.
export function bindShortcuts(handlers, signal) {
  const onKeyDown = (event) => {
    const handler = handlers[event.key.toLowerCase()];
    if (!handler || isTextInputOrModified(event) || event.target.closest("dialog")) return;
    event.preventDefault();
    handler();
  };
  addEventListener("keydown", onKeyDown, { signal });
}
