// Shows a figure's values under the pointer, under a finger, or one after another by the arrow keys.
"use strict";
/* exported watchTooltips, hideTooltip */

/** @type {Element | null} */
let pointedAt = null;

function watchTooltips() {
  for (const type of ["pointermove", "pointerdown"]) {
    document.addEventListener(type, ({ target }) => {
      showTooltip(target instanceof Element ? target.closest("[data-tooltip]") : null);
    });
  }
  document.addEventListener("keydown", stepThroughValues);
  document.addEventListener("focusout", hideTooltip);
}

function hideTooltip() {
  showTooltip(null);
}

/** @param {KeyboardEvent} event */
function stepThroughValues(event) {
  if (event.key === "Escape") hideTooltip();
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || !(event.target instanceof Element) || !event.target.matches(".drawing")) return;
  event.preventDefault();
  // Of the wide and the narrow drawing, only one is shown.
  const shown = [...event.target.children].find((holder) => holder.clientWidth > 0);
  const values = [...(shown?.querySelectorAll("[data-tooltip]") ?? [])];
  const present = pointedAt ? values.indexOf(pointedAt) : -1;
  const next = values.at(present < 0 ? Math.min(step, 0) : (present + step) % values.length);
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
  showTooltip(next ?? null);
}

/** @param {Element | null} value */
function showTooltip(value) {
  const tooltip = document.getElementById("tooltip");
  if (!tooltip || value === pointedAt) return;
  pointedAt?.classList.remove("pointed-at");
  pointedAt = value;
  tooltip.hidden = !value;
  if (!value) return;
  value.classList.add("pointed-at");
  tooltip.textContent = value.getAttribute("data-tooltip");
  const margin = 8;
  const box = value.getBoundingClientRect();
  tooltip.style.left = "0";
  const rightmost = document.documentElement.clientWidth - tooltip.offsetWidth - margin;
  const left = Math.max(margin, Math.min(box.left + (box.width - tooltip.offsetWidth) / 2, rightmost));
  const above = box.top - tooltip.offsetHeight - margin;
  tooltip.style.left = `${scrollX + left}px`;
  tooltip.style.top = `${scrollY + (above < 0 ? box.bottom + margin : above)}px`;
}
