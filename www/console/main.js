// The console's start.  Whenever the address or some data has changed, the whole page is described
// anew by plain functions, and lib/dom.js changes what differs.

import { customerPage } from "./account/customer.js";
import { currentAddress, onAddressChange } from "./lib/address.js";
import { isSignedInAs, onSessionChange } from "./lib/api.js";
import { render } from "./lib/dom.js";
import { forgetAll, onDataChange, track } from "./lib/resources.js";
import { operatorPage } from "./operator/operator.js";
import { closeDialogs } from "./ui/dialog.js";
import { notices } from "./ui/notices.js";
import { signInPage } from "./ui/sign_in.js";

const root = document.createElement("div");

// The view that has last been given the focus.
let announced = null;

// A page is null until the server has answered its first request, and so has seen the secret.
function signedInPage(role, address) {
  if (!isSignedInAs(role)) {
    return null;
  }
  return role === "operator" ? operatorPage(address) : customerPage(address);
}

// Does for a new view what a browser does for a new page.
function announce(view) {
  const heading = root.querySelector("h1");

  document.title = `${heading.textContent} · scrapegate`;

  if (view !== announced) {
    announced = view;
    (root.querySelector("[type=password]") ?? heading).focus();
    scrollTo(0, 0);
  }
}

function draw() {
  const address = currentAddress();
  const role = address.path[0] === "operator" ? "operator" : "customer";
  const page = track(() => signedInPage(role, address));

  render(root, page ?? signInPage(role));
  announce(page ? `/${address.path.join("/")}` : role);
}

onAddressChange(() => {
  closeDialogs();
  draw();
});

onSessionChange(() => {
  forgetAll();
  draw();
});

onDataChange(draw);

document.body.replaceChildren(root, notices);
draw();
