import "./admin.js";
import "./chat.js";
import "./follow.js";
import "./listing.js";
import "./submit.js";
