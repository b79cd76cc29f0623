/* How the caller's inputs reach the signals that the equations read. */
enum { LINEAR, HELD, CUBIC, EVENT_VALUES, EVENT_TIMES, NO_MORE };
/* A cubic input is four straight signals: chord + since * until * bend. */
enum { CUBIC_CHORD, CUBIC_SINCE, CUBIC_UNTIL, CUBIC_BEND };
typedef struct {
  int use, input, signal;
  double factor;
} Feed;
#define EACH_FEED for (const Feed* feed = feeds; feed->use != NO_MORE; ++feed)
#define IS_OF_EVENTS(feed) ((feed)->use == EVENT_VALUES || (feed)->use == EVENT_TIMES)
