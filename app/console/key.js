// Prompts for the API key when the gateway requires one, and keeps it in session storage.

import { findElement, setChildren } from "./dom.js";

const STORAGE_KEY = "toolsolve.key";
const dialog = findElement("#key");
const input = findElement("#key input");

export const getApiKey = () => sessionStorage.getItem(STORAGE_KEY);

export function promptForKey() {
  openDialog(getApiKey() && "The service does not know that key.");
}

export function onKeyChange(listener) {
  findElement("#change-key").onclick = () => openDialog();
  findElement("#key form").onsubmit = ({ submitter }) => {
    if (submitter.value !== "save") return;
    sessionStorage.setItem(STORAGE_KEY, input.value.trim());
    listener();
  };
}

function openDialog(errorMessage) {
  if (dialog.open) return;
  input.value = "";
  setChildren(findElement("#key .notice"), errorMessage);
  dialog.showModal();
}
