// The steps of an examination. All of it lives in this tab, and is gone when the tab closes.
import { drawingPad, masks } from "./drawing.js";
import { actions, button, element, list, paragraph } from "./elements.js";
import { Framing, closeCamera, openCamera, openFile } from "./framing.js";
import { conditionCard } from "./results.js";

const MAX_FILE_MEGABYTES = 60;
const NO_DIAGNOSIS = "This is not a diagnosis. It can be wrong, and it does not replace a dentist.";
const RETAKE = {
  blurred: "It is blurred. Hold still, and move the phone a little further away.",
  glare: "There is glare. Turn the flash off, or turn away from the light a little.",
  "too dark": "It is too dark. Face a window or a lamp.",
  "too bright": "It is too bright. Move away from the light.",
};

const root = element("div", { className: "exam", lang: "en" });
const message = element("p", { className: "message", role: "alert" });
let setup, answers, shots, camera;

// Streamlit calls this again after it reconnects, and the examination carries on.
export function mount(parent, data) {
  if (root.parentNode !== parent) parent.append(root);
  if (setup) return;
  setup = data;
  start();
}

function show(step, title, ...content) {
  const heading = element("h1", { tabIndex: -1 }, title);
  const trial = setup.synthetic && "Demonstration only: this model learned from synthetic marks.";
  message.replaceChildren();
  root.replaceChildren(
    element("main", {}, trial && paragraph(trial, "trial"), step && paragraph(step, "step"), heading, ...content),
  );
  const last = [...root.querySelectorAll("main > .actions")].at(-1);
  last.before(message);
  root.scrollTop = 0;
  heading.focus({ preventScroll: true });
}

// Runs one slow thing at a time, and leaves the step as it was if that fails.
const attempt = (work) => async () => {
  if (root.ariaBusy === "true") return;
  root.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    message.replaceChildren(error.message);
    message.scrollIntoView({ block: "center" });
  } finally {
    root.ariaBusy = "false";
  }
};

const failWith = (text) => () => {
  throw new Error(text);
};

async function post(route, body) {
  const options = { method: "POST", body, signal: AbortSignal.timeout(60_000) };
  const reply = await fetch(new URL(`self-exam/${route}`, document.baseURI), options).catch(
    failWith("The server cannot be reached. Check your connection, and try again."),
  );
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(content.message ?? "That did not work. Please try again.");
  return content;
}

function dentistAdvice() {
  const review = setup.reviewed_by
    ? `The questions and advice were reviewed by ${setup.reviewed_by}.`
    : "The questions and advice have not been reviewed by a clinician.";
  return [
    element("h2", {}, "See a dentist if"),
    list(setup.see_a_dentist),
    paragraph(setup.urgent, "urgent"),
    paragraph(review, "small"),
  ];
}

function start() {
  [answers, shots] = [{}, []];
  const kept = setup.consent ? "are kept only if you agree" : "are not kept";
  show(
    "",
    setup.title,
    paragraph(setup.introduction),
    paragraph(NO_DIAGNOSIS, "notice"),
    paragraph(`Your photographs and answers go to this server to be examined, and ${kept}.`),
    actions(button("Start", setup.questions.length ? ask : photograph, "primary")),
    ...dentistAdvice(),
  );
}

function ask() {
  const question = ({ name, text, choices }) => {
    const options = [...choices, ["", "Skip"]].map(([value, label]) => {
      const input = element("input", { type: "radio", name, checked: answers[name] === value });
      input.onchange = () => (answers[name] = value);
      return element("label", { className: value ? "" : "skip" }, input, label);
    });
    return element("fieldset", {}, element("legend", {}, text), options);
  };
  const next = button("Next", shots.length ? review : photograph, "primary");
  show("Step 1 of 3", "A few questions", setup.questions.map(question), actions(next));
}

function photograph() {
  closeCamera(camera);
  const input = element("input", { type: "file", accept: "image/*", hidden: true });
  input.onchange = attempt(async () => {
    const [file] = input.files;
    input.value = "";
    if (file.size > MAX_FILE_MEGABYTES * 1e6) {
      throw new Error(`That file is over ${MAX_FILE_MEGABYTES} MB. Choose a smaller photograph.`);
    }
    align(await openFile(file).catch(failWith("This browser cannot open that file. Choose a JPEG or PNG.")));
  });
  // Browsers give a page the live camera only over HTTPS. The file picker can use it anywhere.
  const live = Boolean(navigator.mediaDevices);
  show(
    "Step 2 of 3",
    "Photograph your teeth",
    list(setup.photo_tips),
    input,
    actions(
      live && button("Open the camera", film("user"), "primary"),
      button(live ? "Choose a photograph" : "Take or choose a photograph", () => input.click(), live ? "" : "primary"),
      button("Back", shots.length ? review : ask),
    ),
  );
}

const film = (facing) =>
  attempt(async () => {
    closeCamera(camera);
    camera = await openCamera(facing).catch(
      failWith("The camera is not available. Allow it in your browser, or choose a photograph."),
    );
    align(camera, facing);
  });

function align(source, facing) {
  const framing = new Framing(source, { aspect: setup.aspect, mirrored: facing === "user" });
  const take = attempt(async () => {
    const url = framing.crop(setup.crop_side);
    const { problems } = await post("check", await (await fetch(url)).blob());
    closeCamera(camera);
    const shot = { url, problems, strokes: [] };
    if (problems.length) offerRetake(shot, facing ? film(facing) : photograph);
    else accept(shot);
  });
  show(
    "Step 2 of 3",
    "Line up your teeth",
    paragraph(`${facing ? "Move" : "Drag and zoom"} until they fill the dashed outline. Only what is inside the solid frame is sent.`),
    framing.stage,
    framing.zoomControl,
    actions(
      button(facing ? "Take the photograph" : "Use this photograph", take, "primary"),
      facing && button("Other camera", film(facing === "user" ? "environment" : "user")),
      button("Back", photograph),
    ),
  );
}

function offerRetake(shot, retake) {
  show(
    "Step 2 of 3",
    "Please take it again",
    element("div", { className: "notice" }, list(shot.problems.map((problem) => RETAKE[problem] ?? problem))),
    element("div", { className: "photo" }, element("img", { src: shot.url, alt: "Your photograph" })),
    actions(button("Retake", retake, "primary"), button("Use it anyway", () => accept(shot))),
  );
}

function accept(shot) {
  shots.push(shot);
  draw(shot);
}

function draw(shot) {
  show(
    "Step 3 of 3",
    "Does it hurt or bleed?",
    paragraph("If so, draw on the places with your finger."),
    drawingPad(shot),
    actions(button("Done", review, "primary")),
  );
}

function review() {
  closeCamera(camera);
  if (!shots.length) return photograph();
  const thumbnail = (shot, at) =>
    element(
      "figure",
      {},
      element("img", { src: shot.url, alt: `Your photograph ${at + 1}` }),
      actions(button("Draw", () => draw(shot)), button("Remove", () => (shots.splice(at, 1), review()))),
    );
  const consent = element("input", { type: "checkbox" });
  show(
    "Step 3 of 3",
    "Your photographs",
    paragraph("More photographs, from the sides and of the biting surfaces, show more."),
    element("div", { className: "thumbnails" }, shots.map(thumbnail)),
    setup.consent && element("label", {}, consent, `Optional: ${setup.consent}`),
    actions(
      button("See the results", attempt(() => examine(consent.checked)), "primary"),
      shots.length < setup.max_photos && button("Add a photograph", photograph),
      setup.questions.length > 0 && button("Change answers", ask),
    ),
  );
}

async function examine(consent) {
  const submission = {
    answers: Object.fromEntries(Object.entries(answers).filter(([, answer]) => answer)),
    shots: shots.map(({ url, strokes }) => ({
      jpeg: url.split(",")[1],
      drawings: masks(strokes, setup.drawing_side),
    })),
    consent,
  };
  const { conditions, stored, priors_unread } = await post("examine", JSON.stringify(submission));
  const hurts = shots.some((shot) => shot.strokes.length);
  const poor = shots.some((shot) => shot.problems.length);
  show(
    "",
    "Your results",
    paragraph(NO_DIAGNOSIS, "notice"),
    hurts && paragraph("You marked pain or bleeding. See a dentist about it, whatever is shown here.", "notice"),
    poor && paragraph("A photograph was of poor quality, so these results are less sure.", "notice"),
    paragraph("Tap a result to see more.", "small"),
    conditions.map((condition) => conditionCard(condition, shots)),
    priors_unread && paragraph("These results come from your photographs alone.", "small"),
    ...dentistAdvice(),
    paragraph(`Your photographs and answers were ${stored ? "kept, as you agreed" : "not kept"}.`, "small"),
    actions(button("Finish and clear", start)),
  );
}
