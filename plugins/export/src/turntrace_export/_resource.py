"""What our providers say of the process that they are in."""

from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource


def detect_resource() -> Resource:
    try:
        return Resource.create()
    except RuntimeError:  # it needs a thread pool, which Python refuses once the main script has ended
        return Resource({SERVICE_NAME: "unknown_service"}).merge(OTELResourceDetector().detect())
