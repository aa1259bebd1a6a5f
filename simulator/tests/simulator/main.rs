mod recording;
mod scenarios;
mod telemetry;
