"use strict";
const bar = document.querySelector("nav");
const cases = [...document.querySelectorAll("[data-find]")];
const holders = [...document.querySelectorAll(".holder")];

function applyFilter() {
  const words = bar.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  const off = [...bar.querySelectorAll("[type=checkbox]:not(:checked)")].map((box) => box.value);
  for (const item of cases) {
    const text = item.dataset.find.toLowerCase();
    item.hidden = off.includes(item.dataset.verdict) || !words.every((word) => text.includes(word));
  }
  for (const holder of holders) {
    holder.hidden = !holder.querySelector("[data-find]:not([hidden])");
  }
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let box = target; box; box = box.parentElement.closest("details")) box.open = true;
  target?.scrollIntoView();
}

bar?.addEventListener("input", applyFilter);
addEventListener("hashchange", openTarget);
openTarget();
