// All elements are created here. A string child becomes a text node, never markup.

export const findElement = (selector) => document.querySelector(selector);

/** Create an element, as in `h("p.muted", "text")` or `h("a", { href }, "text")`. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return setChildren(element, ...children);
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return setChildren(element, ...children);
}

/** Replace an element's children, omitting falsy values. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const showError = (message) => setChildren(findElement("#error-banner"), message);

/** Wrap a handler so that its errors are displayed on the page. */
export const withErrorBanner =
  (handler) =>
  async (...args) => {
    try {
      await handler(...args);
    } catch (error) {
      if (error.name !== "AbortError") showError(error.message);
    }
  };

export function getOrCreate(map, key, createValue) {
  if (!map.has(key)) map.set(key, createValue());
  return map.get(key);
}
