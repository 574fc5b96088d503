package github

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v60/github"
)

const maxWebhookBytes = 25 << 20

// The faults of a webhook that have a status of their own. Any other is a bad request.
var (
	ErrSignature    = errors.New("the webhook is not signed with the secret")
	ErrWebhookLarge = errors.New("the webhook is larger than 25 MB")
)

// Kind is an event's name.
type Kind string

// The events that matter.
const (
	KindPullRequest Kind = "pull_request"
	KindPush        Kind = "push"
	KindComment     Kind = "issue_comment"
	KindCheckRun    Kind = "check_run"
	KindCheckSuite  Kind = "check_suite"
	KindMergeGroup  Kind = "merge_group"
)

// The actions that are told apart. A pull request has more, which all mean "look at it again".
const (
	ActionClosed          = "closed"
	ActionRerequested     = "rerequested"
	ActionButton          = "requested_action"
	ActionChecksRequested = "checks_requested"
	ActionDestroyed       = "destroyed"
)

var actions = map[Kind][]string{
	KindPullRequest: {"opened", "reopened", "synchronize", "edited", "ready_for_review", "converted_to_draft", ActionClosed},
	KindPush:        {""},
	KindComment:     {"created"},
	KindCheckRun:    {ActionRerequested, ActionButton},
	KindCheckSuite:  {ActionRerequested},
	KindMergeGroup:  {ActionChecksRequested, ActionDestroyed},
}

// Event is what matters of a webhook. Events come late, twice and out of order.
type Event struct {
	Kind   Kind   `json:"kind"`
	Action string `json:"action,omitempty"`
	// Delivery is the same for a redelivery. It is not signed.
	Delivery     string `json:"delivery,omitempty"`
	RepositoryID int64  `json:"repository_id"`
	Repository   string `json:"repository"`
	// Sender is who pushed, pressed or commented.
	Sender string `json:"sender,omitempty"`
	Bot    bool   `json:"bot,omitempty"`
	// PullRequest is set for a pull request and for a comment.
	PullRequest int `json:"pull_request,omitempty"`
	// SHA is empty for a comment, and for a push that deletes a branch.
	SHA string `json:"sha,omitempty"`
	// Branch is the one pushed to, or a merge group's own.
	Branch string `json:"branch,omitempty"`
	// BaseBranch is the one that a pull request or a merge group merges into.
	BaseBranch string `json:"base_branch,omitempty"`
	CommentID  int64  `json:"comment_id,omitempty"`
	Comment    string `json:"comment,omitempty"`
	// AppID is the App whose check or suite it is, which may be another than ours.
	AppID      int64  `json:"app_id,omitempty"`
	CheckID    int64  `json:"check_id,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	Button     string `json:"button,omitempty"`
}

// ReadEvent verifies a webhook. Its Kind is empty if it is of no concern, as
// are a ping, a tag, a comment on an issue and the echo of our own check.
func ReadEvent(r *http.Request, secret []byte) (Event, error) {
	signature := r.Header.Get(gh.SHA256SignatureHeader)
	switch {
	case len(secret) == 0 || !strings.HasPrefix(signature, "sha256="):
		return Event{}, ErrSignature
	case r.ContentLength > maxWebhookBytes:
		return Event{}, ErrWebhookLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxWebhookBytes+1))
	switch {
	case err != nil:
		return Event{}, fmt.Errorf("read the webhook: %w", err)
	case len(body) > maxWebhookBytes:
		return Event{}, ErrWebhookLarge
	case gh.ValidateSignature(signature, body, secret) != nil:
		return Event{}, ErrSignature
	}
	kind := Kind(gh.WebHookType(r))
	if actions[kind] == nil {
		return Event{}, nil
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // The next call refuses a bad one.
	var p payload
	if body, err = gh.ValidatePayloadFromBody(contentType, bytes.NewReader(body), "", nil); err == nil {
		err = json.Unmarshal(body, &p)
	}
	if err != nil {
		return Event{}, fmt.Errorf("read the %s webhook: %w", kind, err)
	}
	event, matters := p.event(kind)
	if !matters || !slices.Contains(actions[kind], p.Action) || event.RepositoryID == 0 {
		return Event{}, nil
	}
	event.Delivery = cutBytes(gh.DeliveryID(r), 100)
	return event, nil
}

// payload has only the fields that are read, since go-github's types refuse some of GitHub's own examples.
type payload struct {
	Action     string
	Repository struct {
		ID       int64
		FullName string `json:"full_name"`
	}
	Sender      *gh.User
	Ref, After  string
	Deleted     bool
	PullRequest struct {
		Number     int
		Head, Base struct{ Ref, SHA string }
	} `json:"pull_request"`
	Issue struct {
		Number      int
		PullRequest *struct{} `json:"pull_request"`
	}
	Comment struct {
		ID   int64
		Body string
		User *gh.User
	}
	CheckRun        checkPayload                `json:"check_run"`
	CheckSuite      checkPayload                `json:"check_suite"`
	RequestedAction struct{ Identifier string } `json:"requested_action"`
	MergeGroup      struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
		BaseRef string `json:"base_ref"`
	} `json:"merge_group"`
}

type checkPayload struct {
	ID         int64
	HeadSHA    string `json:"head_sha"`
	ExternalID string `json:"external_id"`
	App        struct{ ID int64 }
}

// event reports whether the payload is of that kind, which only an unsigned header says, and about something that we test.
func (p payload) event(kind Kind) (e Event, matters bool) {
	e = Event{Kind: kind, Action: p.Action, RepositoryID: p.Repository.ID, Repository: p.Repository.FullName, Sender: p.Sender.GetLogin(), Bot: isBot(p.Sender)}
	switch kind {
	case KindPush:
		if e.Branch, matters = strings.CutPrefix(p.Ref, branchPrefix); p.Deleted {
			return e, matters
		}
		e.SHA = p.After
		return e, matters && fullSHA.MatchString(e.SHA)
	case KindComment:
		e.PullRequest, e.CommentID, e.Comment = p.Issue.Number, p.Comment.ID, p.Comment.Body
		e.Sender, e.Bot = p.Comment.User.GetLogin(), isBot(p.Comment.User)
		return e, p.Issue.PullRequest != nil && e.CommentID != 0
	case KindPullRequest:
		e.PullRequest, e.SHA, e.BaseBranch = p.PullRequest.Number, p.PullRequest.Head.SHA, p.PullRequest.Base.Ref
	case KindCheckRun:
		e.SHA, e.AppID, e.CheckID = p.CheckRun.HeadSHA, p.CheckRun.App.ID, p.CheckRun.ID
		e.ExternalID, e.Button = p.CheckRun.ExternalID, p.RequestedAction.Identifier
	case KindCheckSuite:
		e.SHA, e.AppID = p.CheckSuite.HeadSHA, p.CheckSuite.App.ID
	case KindMergeGroup:
		e.SHA = p.MergeGroup.HeadSHA
		e.Branch, e.BaseBranch = strings.TrimPrefix(p.MergeGroup.HeadRef, branchPrefix), strings.TrimPrefix(p.MergeGroup.BaseRef, branchPrefix)
	}
	return e, fullSHA.MatchString(e.SHA)
}
