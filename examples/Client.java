// Fits examples/houses.csv and prices one house, with Java 17 or newer and no library.
// Run it from the repository's root: java examples/Client.java
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;

public class Client {
    static final String URL = System.getenv().getOrDefault("RIDGED_URL", "http://localhost:8000");
    static final String KEY = System.getenv().getOrDefault("RIDGED_API_KEY", "");
    static final HttpClient HTTP = HttpClient.newHttpClient();

    static String post(String route, String contentType, BodyPublisher body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(URL + route))
                .header("Content-Type", contentType)
                .POST(body);
        if (!KEY.isEmpty()) request.header("Authorization", "Bearer " + KEY);
        var response = HTTP.send(request.build(), BodyHandlers.ofString());
        if (response.statusCode() >= 400) throw new IOException(response.body());
        return response.body();
    }

    public static void main(String[] args) throws Exception {
        var table = BodyPublishers.ofFile(Path.of("examples/houses.csv"));
        System.out.println(post("/fit?target=price&name=houses", "text/csv", table));

        var request = BodyPublishers.ofString("""
                {"model": "houses",
                 "interval": 0.9,
                 "X": [{"neighbourhood": "Riverside", "area_m2": 120, "bedrooms": 3,
                        "year_built": 1998, "distance_km": 4.5, "condition": "good",
                        "garage": "yes"}]}
                """);
        System.out.println(post("/predict", "application/json", request));
    }
}
