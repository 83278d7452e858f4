FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -tags timetzdata -ldflags "-s -w -X main.stampedVersion=${VERSION}" \
      -o /out/task-agent ./cmd/task-agent \
 && mkdir /out/data

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/task-agent /usr/local/bin/task-agent
COPY --from=build --chown=nonroot:nonroot /out/data /data
# On this address the service refuses to start without TASK_AGENT_API_KEY.
ENV TASK_AGENT_ADDR=0.0.0.0:8080 TASK_AGENT_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["task-agent"]
CMD ["serve"]
