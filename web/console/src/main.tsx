import { render } from "preact";
import { App } from "./shell/app.tsx";
import { connect } from "./state/access.ts";
import "./styles/index.css";

render(<App />, document.body);
void connect();
