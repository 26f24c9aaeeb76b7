import "./drafts.js"; // first, so that the others find the forms filled
import "./admin.js";
import "./chat.js";
import "./follow.js";
import "./listing.js";
import "./submit.js";
