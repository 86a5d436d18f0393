// DOM helpers. Children are added with `append`, so a string is always text and is never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

// A function in `attributes` is registered as the listener for the event of that name.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const createElement = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const createSvgElement = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Visually hidden `text`, for information that is otherwise conveyed by a color or a symbol.
export const createScreenReaderText = (text) => createElement("span", { class: "visually-hidden" }, text);

export function animateElement(element, startKeyframe) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  element.animate([{ ...startKeyframe, offset: 0 }], { duration: 420, easing: "cubic-bezier(.2, .8, .2, 1)" });
}

// If a descendant of `parent` has the focus, move the focus to the new descendant with the same `data-key`.
export function replaceChildrenKeepingFocus(parent, children) {
  const focusedKey = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (!focusedKey) return;
  [...parent.querySelectorAll("[data-key]")].find((element) => element.dataset.key === focusedKey)?.focus();
}
