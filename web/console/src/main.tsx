import { render } from "preact";
import { App } from "./shell/app.js";
import { connect } from "./state/access.js";
import "./styles/index.css";

render(<App />, document.body);
void connect();
